from evalbook.cli import main

main(prog_name="evalbook")
