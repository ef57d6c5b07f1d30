// Conveniences only: every page works without them.

document.addEventListener("click", async ({ target }) => {
  for (const menu of document.querySelectorAll("details.menu[open]")) {
    if (!menu.contains(target)) menu.open = false;
  }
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

// The second click of a double click may land on the next page, where Pause has become Resume.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")?.type === "submit") event.preventDefault();
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// Signing in again, in another tab, outdates the token of a form that is being held.
let freshPage;
document.querySelector("[data-held]")?.addEventListener("submit", async (event) => {
  event.preventDefault();
  freshPage ??= fetch("/guilds").then((reply) => reply.text(), () => "");
  const token = (await freshPage).match(/"csrfmiddlewaretoken" value="(\w+)"/);
  if (token) event.target.elements.csrfmiddlewaretoken.value = token[1];
  event.target.submit();
});

const choices = document.querySelector("[data-choices]");
if (choices) {
  const rows = [...choices.querySelectorAll("[data-name]")].map((row) => ({ row, box: row.querySelector("input") }));
  const showTally = () => {
    const count = (test) => rows.filter(test).length.toLocaleString("en");
    const tally = `${count(({ row }) => !row.hidden)} shown, ${count(({ box }) => box.checked)} chosen`;
    choices.querySelector("[data-tally]").textContent = tally;
  };
  choices.addEventListener("input", () => {
    const wanted = choices.querySelector("[data-filter]").value.trim().toLowerCase();
    for (const { row } of rows) row.hidden = !row.dataset.name.toLowerCase().includes(wanted);
    showTally();
  });
  choices.addEventListener("click", ({ target }) => {
    if (!target.dataset.choose) return;
    for (const { row, box } of rows) {
      box.checked = target.dataset.choose === "all" && !box.disabled && (box.checked || !row.hidden);
    }
    showTally();
  });
  // The server takes a thousand fields at most, and a sheet may have more models than that.
  choices.addEventListener("formdata", ({ formData }) => formData.set("offer", formData.getAll("offer").join()));
  showTally();
}

const showScriptedControls = () => {
  const scripted = "[data-filter], [data-choose], [data-add-line], [data-remove-line]";
  for (const control of document.querySelectorAll(scripted)) control.hidden = false;
};
showScriptedControls();

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-add-line]")) {
    const template = target.closest("details").querySelector("template");
    const total = target.form.elements["lines-TOTAL_FORMS"];
    template.insertAdjacentHTML("beforebegin", template.innerHTML.replaceAll("__prefix__", total.value++));
    showScriptedControls();
    template.previousElementSibling.querySelector("select").focus();
  }
  if (target.matches("[data-remove-line]")) {
    // Disabled fields are not sent. The server drops an empty line, and the others keep their numbers.
    const line = target.closest(".line");
    const isRemoved = line.classList.toggle("removed");
    for (const field of line.querySelectorAll("input, select")) field.disabled = isRemoved;
    target.textContent = isRemoved ? "Undo" : "Remove";
  }
});
