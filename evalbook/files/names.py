"""What people call their columns."""

from collections.abc import Iterable

# Likeliest first. Only a preview suggests these; elsewhere just a field's own name, or `example_id`, is taken.
COMMON_NAMES = {
    "id": ("id", "example_id", "task_id", "question_id", "case_id", "uid"),
    "input": ("input", "question", "prompt", "messages", "query", "instruction", "problem", "source", "text"),
    "expected": (
        *("expected", "expected_output", "expected_answer", "expected_response", "expected_result"),
        # Beside one of these, `answer` is often what the model said.
        *("ground_truth", "gold", "best_answer", "correct_answer", "reference_answer", "ideal_answer"),
        *("answer", "target", "ideal", "reference", "label"),
    ),
    "output": (
        *("output", "response", "completion", "prediction", "model_output", "actual_output", "actual"),
        *("model_answer", "model_response", "actual_answer", "generated_answer"),
        *("actual_response", "actual_result", "bot_answer", "bot_response", "ai_answer", "ai_response"),
        *("chatbot_answer", "chatbot_response", "llm_output", "llm_response"),
    ),
    "repeat": ("repeat", "trial", "epoch"),
    "checks": ("checks",),
}
_ALL_COMMON = frozenset(name for names in COMMON_NAMES.values() for name in names)


def fold(name: str) -> str:
    """Equal for names that differ only in letter case or in the spaces around them."""
    return name.strip().casefold()


def is_common(name: str) -> bool:
    return _snake(name) in _ALL_COMMON


def is_assertion(name: str) -> bool:
    """Whether promptfoo reads this column as one."""
    return fold(name).startswith("__expected")


def suggested_fields(columns: Iterable[str]) -> dict[str, str | None]:
    by_name = {_snake(column): column for column in reversed(list(columns))}
    return {
        field: next((by_name[name] for name in names if name in by_name), None) for field, names in COMMON_NAMES.items()
    }


def _snake(name: str) -> str:
    return "_".join(name.casefold().replace("-", " ").split())
