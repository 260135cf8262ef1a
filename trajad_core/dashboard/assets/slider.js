// st.slider reports only on release. This one reports during a drag, one move at a time: the next
// waits until the server has answered the last, so a slow machine skips moves instead of queueing them.
const PATIENCE_MS = 1000;

function bars(counts, base, reach) {
  // Square roots keep the few odd trajectories visible beside the many ordinary ones.
  const top = Math.sqrt(Math.max(...counts));
  const width = 1 / counts.length;
  return counts
    .map((count, i) => (count ? `M${i * width} ${base}v${(reach * Math.sqrt(count)) / top}h${width * 0.85}V${base}z` : ""))
    .join("");
}

export default function ({ data: { json }, parentElement: root, setStateValue }) {
  const data = JSON.parse(json);
  const input = root.querySelector("input");
  const drag = (input.drag ??= { sent: null, waiting: null, held: false });

  function showAt(place) {
    root.querySelector("#beyond").setAttribute("x", place);
    for (const end of ["x1", "x2"]) root.querySelector("#line").setAttribute(end, place);
    input.style.setProperty("--at", `${place * 100}%`);
  }

  function send(move) {
    drag.waiting = null;
    drag.sent = { ...move, number: Math.max(Date.now(), (drag.sent?.number ?? 0) + 1) };
    setStateValue("move", drag.sent);
  }

  function moved(released) {
    const move = { place: input.value / input.max, released };
    drag.held = !released;
    if (released && drag.sent?.released && drag.sent.place === move.place) return; // pointerup, then change
    showAt(move.place);
    if (!released && drag.sent && Date.now() - drag.sent.number < PATIENCE_MS) drag.waiting = move;
    else send(move);
  }

  input.oninput = () => moved(false);
  input.onchange = () => moved(true);
  input.onpointerup = input.onpointercancel = () => drag.held && moved(true); // dragged away and back: no change event

  root.querySelector("path.real").setAttribute("d", bars(data.real, 0.66, -0.64));
  root.querySelector("path.random").setAttribute("d", bars(data.random, 0.68, 0.3));
  root.querySelector("#value").textContent = data.threshold;
  root.querySelector("#calibrated").style.left = `${data.calibrated * 100}%`;
  root.querySelector(".ticks").replaceChildren(
    ...data.ticks.map((text) => Object.assign(document.createElement("span"), { textContent: text })),
  );
  input.setAttribute("aria-valuetext", data.threshold);

  if (drag.sent && data.answering === drag.sent.number) {
    drag.sent = null;
    if (drag.waiting) send(drag.waiting);
  }
  if (!drag.held && !drag.sent) {
    input.value = Math.round(data.place * input.max);
    showAt(data.place);
  }
}
