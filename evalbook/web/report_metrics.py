"""What a report's page needs to word its comparison with the baseline."""

from evalbook.rules.comparisons import amount, comparison_sentence
from evalbook.web.shell import project_blueprint

blueprint = project_blueprint("report_metrics")
blueprint.add_app_template_global(amount)
blueprint.add_app_template_global(comparison_sentence)
