from evalbook.library.evaluate import evaluate
from evalbook.library.result import Result
from evalbook.rules.refusal import Refusal

__version__: str
__all__ = ["Refusal", "Result", "evaluate"]
