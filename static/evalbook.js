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
