// Conveniences only: every page works without them.

document.addEventListener("click", async ({ target }) => {
  for (const menu of document.querySelectorAll("details.menu[open]")) {
    if (!menu.contains(target)) menu.open = false;
  }
  const day = target.closest("[data-link]");
  if (day) location.assign(day.dataset.link);
  if (target.matches("[data-copy]")) {
    const text = target.previousElementSibling;
    getSelection().selectAllChildren(text);
    // Over plain HTTP there is no clipboard to write to, but the text is now selected.
    const copied = await navigator.clipboard?.writeText(text.textContent).then(() => true, () => false);
    target.textContent = copied ? "Copied" : "Selected";
  }
});

document.addEventListener("keydown", (event) => {
  const menu = event.target.closest("details.menu[open]");
  if (event.key === "Escape" && menu) {
    menu.open = false;
    menu.querySelector("summary").focus();
  }
  if (event.key === "Enter" && event.target.matches("[data-filter]")) event.preventDefault();
});

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.querySelector("[data-filter]")?.addEventListener("input", ({ target }) => {
  const wanted = target.value.toLowerCase();
  for (const row of document.querySelectorAll("[data-name]")) {
    row.hidden = !row.dataset.name.toLowerCase().includes(wanted);
  }
});

const showLineButtons = () => {
  for (const button of document.querySelectorAll("[data-add-line], [data-clear-line]")) button.hidden = false;
};
showLineButtons();

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-add-line]")) {
    const template = target.closest("details").querySelector("template");
    const total = target.form.elements["lines-TOTAL_FORMS"];
    template.insertAdjacentHTML("beforebegin", template.innerHTML.replaceAll("__prefix__", total.value++));
    showLineButtons();
    template.previousElementSibling.querySelector("select").focus();
  }
  if (target.matches("[data-clear-line]")) {
    // The server drops an empty line, and the others keep their numbers.
    const line = target.closest(".line");
    for (const field of line.querySelectorAll("input, select")) field.value = "";
    line.hidden = true;
    target.form.querySelector("[data-add-line]").focus();
  }
});
