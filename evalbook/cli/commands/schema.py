import click

lazy from evalbook.suites.json_schema import suite_file_schema_text


@click.command("schema", short_help="Print the JSON Schema of suite files.")
def command() -> None:
    """Print the JSON Schema with which an editor completes and checks suite files."""
    click.echo(suite_file_schema_text(), nl=False)
