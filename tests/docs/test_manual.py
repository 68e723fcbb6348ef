"""Every page of the manual can be followed from top to bottom."""

import re

import pytest

from tests.docs import pages
from tests.docs.blocks import PAGES, steps_of, tokens_of
from tests.docs.reader import Reader
from tests.docs.usage import misuses
from tests.support.fake_endpoints import FakeEndpoint


def inline(page, kind):
    return [child for token in tokens_of(page) for child in token.children or () if child.type == kind]


def anchors_of(page):
    tokens = tokens_of(page)
    titles = (tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize(
    "manual",
    [
        pytest.param(page, id=page.stem, marks=() if page.stem == "README" else pytest.mark.slow)
        for page in PAGES
        if any(steps_of(page))
    ],
)
def test_a_page_can_be_followed(manual, api, tmp_path, request):
    far_end = FakeEndpoint(pages.answer)
    request.addfinalizer(far_end.stop)
    reader = Reader(api, tmp_path, far_end)
    if prepare := getattr(pages, manual.stem.lower(), None):
        prepare(reader, request)

    for step in steps_of(manual):
        if not step.text.startswith(tuple(pages.NOT_FOLLOWED.get(manual.stem, ()))):
            print(f"{manual.name}, the block at line {step.line}: {step.text}")
            reader.follow(step)
    reader.finish()


def test_every_exemption_is_still_needed():
    texts = {page.stem: [step.text for step in steps_of(page)] for page in PAGES}
    exempted = [(name, start) for name, starts in pages.NOT_FOLLOWED.items() for start in starts]
    assert [(name, start) for name, start in exempted if not any(text.startswith(start) for text in texts[name])] == []


def test_every_command_and_option_that_is_named_exists():
    wrong = []
    for page in PAGES:
        texts = [step.text for step in steps_of(page)] + [code.content for code in inline(page, "code_inline")]
        wrong += [f"{page.name}: {misuse}" for text in texts for misuse in misuses(text)]
    assert wrong == []


@pytest.mark.parametrize(
    "text",
    [
        "evalbook srve",
        "evalbook admin bakup a.zip",
        "evalbook run a.yaml \\\n  --junt a.xml",
        '- run: >\n    evalbook run --suite a\n    --comit "$A"',
        "scripts/start --prt 1",
        "codebook gate --sweet 5",
        "python -m drill [--fault 1]",
    ],
)
def test_a_stale_command_is_noticed(text):
    assert len(list(misuses(text))) == 1


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for address in (link.attrs["href"] for link in inline(page, "link_open") if ":" not in link.attrs["href"]):
            path, _, anchor = address.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {address}")
    assert broken == []
