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
