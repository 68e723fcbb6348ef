"""Reading JUnit XML. Only `testcase` elements count, because the totals in attributes are often wrong."""

from typing import NamedTuple
from xml.parsers import expat

MAX_NAME_CHARACTERS, MAX_MESSAGE_CHARACTERS = 300, 1_000
# Worst first.
TEST_STATUSES = ("error", "fail", "skipped", "pass")
_STATUS_OF_ELEMENT = {"error": "error", "failure": "fail", "skipped": "skipped"}
# GoogleTest, CTest and others give the outcome in an attribute, at times with no element beside it.
_STATUS_OF_ATTRIBUTE = _STATUS_OF_ELEMENT | {
    "fail": "fail",
    "failed": "fail",
    "notrun": "skipped",
    "disabled": "skipped",
}


class TestCase(NamedTuple):
    name: str
    status: str
    message: str


def read_junit(content: bytes) -> list[TestCase]:
    """A ValueError says why this is not a JUnit report."""
    reader, parser = _Reader(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = reader.start, reader.end
    parser.CharacterDataHandler, parser.EntityDeclHandler = reader.text, _refuse_entity
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, LookupError) as error:
        raise ValueError(f"it is not well-formed XML ({error})") from None
    return reader.tests


def _refuse_entity(*_: object) -> None:
    raise ValueError("it declares an entity")


class _Reader:
    def __init__(self) -> None:
        self.tests: list[TestCase] = []
        # Each open element, with the place in `tests` of the test that it stands for.
        self._open: list[tuple[str, int | None]] = []
        self._test_being_explained: int | None = None

    def start(self, element: str, attributes: dict[str, str]) -> None:
        if not self._open and element not in ("testsuites", "testsuite"):
            raise ValueError(f"its root is <{element[:50]}>, not <testsuites> or <testsuite>")
        index = None
        if element == "testcase":
            index = self._add_test(attributes)
        elif element in _STATUS_OF_ELEMENT:
            self._note_outcome(_STATUS_OF_ELEMENT[element], attributes.get("message", ""))
        self._open.append((element, index))

    def end(self, _: str) -> None:
        self._open.pop()
        if self._test_being_explained is not None:
            test = self.tests[self._test_being_explained]
            self.tests[self._test_being_explained] = test._replace(message=test.message.strip())
            self._test_being_explained = None

    def text(self, text: str) -> None:
        if self._test_being_explained is not None:
            test = self.tests[self._test_being_explained]
            self.tests[self._test_being_explained] = test._replace(
                message=(test.message + text)[:MAX_MESSAGE_CHARACTERS]
            )

    def _add_test(self, attributes: dict[str, str]) -> int:
        owner, name = attributes.get("classname", "").strip(), attributes.get("name", "").strip()
        full_name = f"{owner}.{name}" if owner and name and owner != name else name or owner
        status = _STATUS_OF_ATTRIBUTE.get(attributes.get("status", "").lower(), "pass")
        self.tests.append(TestCase(full_name[-MAX_NAME_CHARACTERS:], status, ""))
        return len(self.tests) - 1

    def _note_outcome(self, status: str, message: str) -> None:
        parent, index = self._open[-1]
        if index is None:
            if status == "skipped" or parent not in ("testsuites", "testsuite"):
                return
            # A suite that broke before any of its tests must not go unnoticed.
            index = self._add_test({"name": "(outside any test)"})
        test = self.tests[index]
        if TEST_STATUSES.index(status) < TEST_STATUSES.index(test.status) or (
            status == test.status and not test.message
        ):
            self.tests[index] = TestCase(test.name, status, f"{message}\n"[:MAX_MESSAGE_CHARACTERS])
            self._test_being_explained = index
