// Conveniences for reports. Without them each bar is still a link that says its value.

const READOUT_GAP_PIXELS = 12;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function readoutOf(column, invitation) {
  const { when, total, note } = column.dataset;
  const line = (...parts) => element("p", "", ...parts);
  const text = (words) => element("span", "", words);
  const lines = [line(text(when), text(total))];
  for (const { dataset, classList } of [...column.querySelectorAll(".value")].reverse()) {
    if (dataset.name) lines.push(line(element("i", `key ${classList[1]}`), text(dataset.name), text(dataset.amount)));
  }
  if (note) lines.push(element("p", "caution", note));
  const href = column.getAttribute("href");
  if (href) lines.push(Object.assign(element("a", "button", invitation), { href }));
  return lines;
}

function enliven(chart) {
  const [plot, readout] = [chart.querySelector(".plot"), chart.querySelector(".readout")];
  const columns = [...plot.querySelectorAll(".column")];
  let chosen = null;
  let isFirstTap = false;

  const choose = (column) => {
    chosen?.classList.remove("chosen");
    chosen = column;
    readout.hidden = !column;
    if (!column) return;
    column.classList.add("chosen");
    readout.replaceChildren(...readoutOf(column, readout.dataset.follow));
    const [box, frame] = [column.getBoundingClientRect(), chart.getBoundingClientRect()];
    const after = box.right - frame.left + READOUT_GAP_PIXELS;
    const before = box.left - frame.left - READOUT_GAP_PIXELS - readout.offsetWidth;
    readout.style.left = `${Math.max(after + readout.offsetWidth <= frame.width ? after : before, 0)}px`;
  };
  // The chart is one stop for the Tab key. The arrow keys move within it.
  const makeTheStop = (column) => columns.forEach((each) => (each.tabIndex = each === column ? 0 : -1));
  makeTheStop(columns.findLast((each) => each.hasAttribute("href")) ?? columns.at(-1));

  for (const [index, column] of columns.entries()) {
    column.addEventListener("pointerenter", ({ pointerType }) => pointerType === "mouse" && choose(column));
    column.addEventListener("pointerdown", ({ pointerType }) => (isFirstTap = pointerType !== "mouse" && chosen !== column));
    column.addEventListener("click", (event) => {
      if (isFirstTap) event.preventDefault();
      isFirstTap = false;
      choose(column);
    });
    column.addEventListener("keydown", (event) => {
      const place = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: columns.length - 1 }[event.key];
      if (event.key === "Escape") choose(null);
      if (!columns[place] || event.altKey || event.metaKey) return;
      event.preventDefault();
      makeTheStop(columns[place]);
      columns[place].focus();
    });
  }
  chart.addEventListener("focusin", ({ target }) => {
    if (!readout.contains(target)) choose(columns.includes(target) ? target : null);
  });
  chart.addEventListener("focusout", ({ relatedTarget }) => relatedTarget && !chart.contains(relatedTarget) && choose(null));
  chart.addEventListener("pointerleave", ({ pointerType }) => pointerType === "mouse" && choose(null));
}

// The server carries the range and filters between the tabs that take them. This carries them past the others.
function keepFilters(tab) {
  const name = `filters:${tab.dataset.filters}`;
  if (tab.search) sessionStorage.setItem(name, tab.search);
  else tab.search = sessionStorage.getItem(name) ?? "";
}

document.querySelectorAll(".chart").forEach(enliven);
document.querySelectorAll("a[data-filters]").forEach(keepFilters);
