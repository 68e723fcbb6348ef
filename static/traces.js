// Selecting traces: a box for the whole page, a count, and buttons that wait for a selection.
function showSelection(event) {
  const form = document.querySelector("[data-selection]");
  const all = form?.querySelector("[data-all]");
  if (!all) return;
  const boxes = [...form.querySelectorAll("[name=trace_id]")];
  if (event.target === all) for (const box of boxes) box.checked = all.checked;
  const count = boxes.filter((box) => box.checked).length;
  const everyMatch = form.elements.every_match.checked;
  all.hidden = false;
  all.checked = count === boxes.length;
  all.indeterminate = count > 0 && !all.checked;
  form.querySelector("[data-count]").textContent = count && !everyMatch ? `${count} selected` : "";
  for (const button of form.querySelectorAll("button")) button.disabled = !count && !everyMatch;
}

for (const name of ["change", "pageshow", "htmx:load"]) addEventListener(name, showSelection);
