// Small comforts. Every page works without them.
document.documentElement.classList.add("scripted");

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (button) {
    const text = button.previousElementSibling;
    getSelection().selectAllChildren(text);
    // The clipboard is closed to pages without TLS; the text is then left selected.
    await navigator.clipboard?.writeText(text.textContent).then(() => (button.textContent = "Copied"), () => {});
  }
  for (const menu of document.querySelectorAll("details[open]:has(> .popover)")) {
    if (!menu.contains(event.target)) menu.open = false;
  }
});

document.addEventListener("keydown", (event) => {
  const menu = event.key === "Escape" && event.target.closest("details[open]:has(> .popover)");
  if (menu) {
    menu.open = false;
    menu.querySelector("summary").focus();
  }
});

// An upload outlives its refused form, so that the file stays chosen, and has to be told what was wrong with it.
document.addEventListener("htmx:afterSettle", ({ target }) => {
  const refused = target.querySelector("[data-refused-fields]")?.dataset.refusedFields.split(" ");
  if (!refused) return;
  for (const control of document.querySelectorAll("#upload [name]")) {
    control.ariaInvalid = refused.includes(control.name) ? "true" : null;
    if (control.ariaInvalid) control.closest("#file-options")?.setAttribute("open", "");
  }
});

// htmx gives the focus back only to a control with an id, and not to one that it disabled meanwhile.
const FOCUSABLE = "a[href], button, summary, input, select, textarea, [tabindex]";
const likeness = (one) => [one.tagName, one.getAttribute("href") ?? one.textContent, one.name, one.ariaLabel].join();
const alike = (one) => [...document.querySelectorAll(FOCUSABLE)].filter((other) => likeness(other) === likeness(one));
let focused;
function noteFocus() {
  const control = document.activeElement;
  if (control !== document.body) focused = { control, place: alike(control).indexOf(control) };
}
addEventListener("htmx:beforeRequest", noteFocus);
addEventListener("htmx:beforeSwap", noteFocus);
addEventListener("pointerdown", () => (focused = null));
addEventListener("htmx:afterSettle", ({ target }) => {
  if (!focused || document.activeElement !== document.body) return;
  const heir = alike(focused.control)[focused.place] ?? target;
  if (!heir.matches(FOCUSABLE)) heir.tabIndex = -1;
  heir.focus({ preventScroll: true });
});

// A refused form opens at what has to be put right, which may be far down the page.
const focusFault = () => document.querySelector("[aria-invalid=true]")?.focus();
addEventListener("DOMContentLoaded", focusFault);
addEventListener("htmx:afterSettle", ({ detail: { requestConfig } }) => {
  if (requestConfig?.triggeringEvent?.type === "submit") focusFault();
});

// Not every browser lets the keyboard reach a box that scrolls.
function offerScrollingBoxes() {
  for (const box of document.querySelectorAll("main :is(.table, pre, .text, .trace-value, section, dd)")) {
    const overflows = box.scrollWidth > box.clientWidth || box.scrollHeight > box.clientHeight;
    if (overflows && getComputedStyle(box).overflowY === "auto") box.tabIndex = 0;
  }
}
for (const change of ["DOMContentLoaded", "resize", "toggle", "htmx:afterSettle"]) {
  addEventListener(change, offerScrollingBoxes, true);
}
