// Tables whose cells are real buttons, so that they work by keyboard too. All text is set as text.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export default function ({ data, parentElement: root, setTriggerValue }) {
  const small = (text) => (text ? [make("small", {}, text)] : []);

  function cell({ text, note, hint, colour, marked, choice }) {
    const properties = { className: marked ? "cell marked" : "cell", title: hint };
    const box = make(choice ? "button" : "div", properties, make("b", {}, text), ...small(note));
    box.style.background = colour;
    if (choice) box.onclick = () => setTriggerValue("chosen", choice);
    return make("td", {}, box);
  }

  function table({ title, columns, rows }) {
    const heads = Object.entries(columns).map(([name, note]) => make("th", { scope: "col" }, name, ...small(note)));
    const lines = Object.entries(rows).map(([name, cells]) =>
      make("tr", {}, make("th", { scope: "row" }, name), ...cells.map(cell)),
    );
    const head = make("thead", {}, make("tr", {}, make("td", {}), ...heads));
    return make("table", {}, make("caption", {}, title), head, make("tbody", {}, ...lines));
  }

  const holder = root.querySelector("div.grids");
  holder.classList.toggle("sentences", data.sentences);
  holder.replaceChildren(...data.grids.map(table));
}
