// One page of a table. The server sorts and turns pages, so that both cover every row.

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function rowElement(row, isChosen, send) {
  const link = ({ label, page, query }) =>
    element("a", {
      href: `${page}?${new URLSearchParams(query)}`,
      textContent: label,
      dir: "auto",
      onclick: (event) => {
        event.stopPropagation();
        if (event.ctrlKey || event.metaKey || event.shiftKey) return; // the browser opens another tab
        event.preventDefault();
        send("follow", { page, query });
      },
    });
  const cells = row.cells.map((cell) => element("span", { title: cell.label ?? cell }, cell.label ? link(cell) : cell));
  const badges = row.badges.map((badge) => element("span", { className: "badge" }, badge));
  const made = element(
    "div",
    { className: "row", role: "option", ariaSelected: isChosen, tabIndex: 0 },
    element("div", { className: "cells" }, ...cells),
    element("div", { className: "detail" }, ...badges, row.detail),
  );
  if (row.colour) made.style.setProperty("--colour", row.colour);
  made.onkeydown = (event) => event.key === "Enter" && event.target === made && made.click();
  if (!isChosen) return Object.assign(made, { onclick: () => send("choose", { id: row.id }) });
  const close = element("button", { onclick: () => send("choose", { id: null }) }, "Close");
  const actions = element("div", { className: "actions" }, ...row.links.map(link), close);
  made.append(element("div", { className: "card" }, ...row.facts.map((fact) => element("div", {}, fact)), actions));
  return made;
}

function scrollToChosen(list) {
  const row = list.querySelector("[aria-selected=true]");
  if (!row) return;
  const lowest = row.offsetTop + row.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), row.offsetTop);
}

export default function ({ data: { json }, parentElement, setTriggerValue: send }) {
  const root = parentElement.querySelector(".table");
  if (json === root.json) return;
  const [table, before] = [JSON.parse(json), JSON.parse(root.json ?? "{}")];
  root.json = json;

  root.style.setProperty("--widths", table.columns.map((column) => column.width).join(" "));
  const headings = table.columns.map(({ name, label }) => {
    const heading = element("button", { onclick: () => send("sort", { name }) }, label);
    if (name === table.sort?.name) heading.ariaSort = table.sort.descending ? "descending" : "ascending";
    return heading;
  });
  root.querySelector(".head").replaceChildren(...headings);

  const list = root.querySelector(".rows");
  const scrolled = table.rows[0]?.id === before.rows?.[0]?.id ? list.scrollTop : 0;
  list.replaceChildren(...table.rows.map((row) => rowElement(row, row.id === table.chosen, send)));
  if (!table.rows.length) list.append(element("p", { className: "empty" }, table.empty));
  list.scrollTop = scrolled;
  // Sizes settle late, as fonts and notes arrive. The chosen row is kept in view until the analyst scrolls.
  if (table.chosen !== before.chosen || table.rows[0]?.id !== before.rows?.[0]?.id) list.followsChosen = true;
  list.onwheel = list.onpointerdown = list.onkeydown = () => (list.followsChosen = false);
  list.resizes ??= new ResizeObserver(() => list.followsChosen && scrollToChosen(list));
  list.resizes.disconnect();
  for (const each of [list, ...list.children]) list.resizes.observe(each);

  root.querySelector(".caption").textContent = table.caption;
  root.querySelector(".range").textContent = table.range;
  for (const button of root.querySelectorAll("[data-turn]")) {
    const page = table.page + Number(button.dataset.turn);
    Object.assign(button, { disabled: page < 0 || page >= table.pages, onclick: () => send("turn", { page }) });
  }
}
