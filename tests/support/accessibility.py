"""What is wrong with the page in a tab: for axe-core, for the keyboard and on a phone."""

from axe_playwright_python.base import AXE_SCRIPT

WIDE, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}
_SIZES = {"light": WIDE, "dark": PHONE}
_CHECKS = r"""
const frame = () => new Promise(requestAnimationFrame);
const settle = async () => {
  do await frame().then(frame);
  while (document.querySelector(".htmx-request, .htmx-settling"));
};
window.openOneOfEachKind = () => {
  const closed = document.querySelectorAll("main details:not([open], :has(> .popover))");
  for (const [first] of Map.groupBy(closed, (one) => one.className).values()) first.open = true;
};

// Most of axe's time goes on rows that differ only in their words. Two of each shape are kept.
const shapeOf = (one) =>
  `${one.tagName} ${one.getAttribute("class")} ${one.getAttributeNames()} ${!one.textContent.trim()}` +
  `(${[...one.children].map(shapeOf)})`;
const repeatedRows = () =>
  [...document.querySelectorAll("main :is(tbody, ol, ul, svg, :has(> details))")].flatMap((list) =>
    [...Map.groupBy(list.children, shapeOf).values()].flatMap((rows) => rows.slice(2)));
const withoutRepeatedRows = async (check) => {
  const taken = repeatedRows().map((row) => [row, new Comment()]);
  for (const [row, mark] of taken) row.replaceWith(mark);
  const found = await check();
  for (const [row, mark] of taken.reverse()) mark.replaceWith(row);
  return found;
};

const isSerious = ({ impact }) => impact === "serious" || impact === "critical";
// Only these can change with the theme, or with what a narrow screen hides.
const OF_LOOKS = /^(color-contrast|link-in-text-block|scrollable-region-focusable|label|(link|button|select)-name)$/;
const axeFindings = async (onlyLooks) => {
  const rules = axe._audit.rules.filter((rule) => rule.enabled && isSerious(rule));
  const runOnly = rules.filter(({ tags }) => !tags.includes("experimental")).map(({ id }) => id)
    .filter((id) => !onlyLooks || OF_LOOKS.test(id));
  // The menu is the same everywhere, so it is read on the overview alone.
  const exclude = /^\/p\/\d+\/$/.test(location.pathname) ? [] : ["#menu:not(:popover-open)"];
  const options = { runOnly, resultTypes: ["violations"], preload: false, iframes: false };
  const { violations } = await axe.run({ exclude }, options);
  return violations.map(({ id, nodes }) => `${id} (${nodes.length}): ${nodes[0].html.slice(0, 150)}`);
};

const keyboardFindings = () => {
  const before = document.activeElement;
  const controls = "a[href], button, summary, input, select, textarea, [hx-get]:not([hx-trigger], form)";
  const found = [...document.querySelectorAll(`main :is(${controls}):not(:disabled)`)].flatMap((one) => {
    if (!one.checkVisibility() || one.ariaHidden) return [];
    one.focus({ focusVisible: true, preventScroll: true });
    const fault = document.activeElement !== one || one.tabIndex !== 0 ? "out of the Tab order"
      : getComputedStyle(one).outlineStyle === "none" ? "no visible focus" : null;
    return fault ? [`${fault} (${one.outerHTML.slice(0, 150)})`] : [];
  });
  before.focus({ preventScroll: true });
  return found;
};

window.findings = async (onlyLooks) => {
  await settle();
  const { scrollWidth } = document.documentElement;
  const found = await withoutRepeatedRows(async () => [...(await axeFindings(onlyLooks)), ...keyboardFindings()]);
  return scrollWidth > innerWidth ? [...found, `scrolls sideways (to ${scrollWidth} px)`] : found;
};
"""


def watch(page):
    """Call it before going to the pages."""
    page.add_init_script(f"{AXE_SCRIPT};\n{{{_CHECKS}}}")


def problems_of(page):
    """Light and wide, and dark on a phone. It starts with the one that the tab shows, which saves a change."""
    page.evaluate("openOneOfEachKind()")
    themes = sorted(_SIZES, key=lambda theme: _SIZES[theme] != page.viewport_size)
    return [problem for theme in themes for problem in _problems_in(page, theme, only_looks=theme == "dark")]


def problems_on_a_phone(page):
    """Half the cost, for a page whose pieces the other has seen."""
    return _problems_in(page, "dark", only_looks=False)


def _problems_in(page, theme, *, only_looks):
    if page.viewport_size != _SIZES[theme]:
        page.set_viewport_size(_SIZES[theme])
        page.emulate_media(color_scheme=theme)
    return [f"{theme}, {found}" for found in page.evaluate("findings", only_looks)]
