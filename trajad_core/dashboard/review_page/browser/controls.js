// What keys and clicks do on the Review page.

const KEYS = {
  a: '[data-verdict="anomaly"]',
  n: '[data-verdict="normal"]',
  b: '[data-verdict="bad data"]',
  u: '[data-verdict="unsure"]',
  h: '[data-do="rule"]',
  m: '[data-do="mute"]',
  o: '[data-do="close-up"]',
  p: '[data-do="play"]',
};
const MOVES = { j: "next", arrowright: "next", k: "previous", arrowleft: "previous" };
const TEXT_FIELD =
  'textarea, input:not([type="range"], [type="checkbox"], [type="radio"]), [contenteditable="true"]';
const STREAMLIT_MENU = '[role="dialog"], [role="listbox"], [role="menu"], [data-testid="stPopoverBody"]';
const NOT_ON_SCREEN = "the next case was not on screen yet";
const SEARCH_AFTER_MS = 200;

class Controls {
  constructor(desk) {
    [this.desk, this.actions] = [desk, desk.actions];
    this.listen();
  }

  listen() {
    const { root, note } = this.desk;
    const whileShown = (type, listener, capture = false) =>
      addEventListener(
        type,
        function relay(event) {
          root.isConnected ? listener(event) : removeEventListener(type, relay, capture);
        },
        capture,
      );
    whileShown("keydown", (event) => this.key(event));
    whileShown("pagehide", () => this.actions.saveNote());
    whileShown(
      "pointerdown",
      (event) => {
        const path = event.composedPath();
        this.closeMenus(path);
        if (!path.includes(note.field) && !document.querySelector(STREAMLIT_MENU))
          note.isBeingWritten = false;
      },
      true,
    );
    whileShown(
      "click",
      ({ target }) => {
        if (target.closest?.("[data-testid=stHeader] a")) this.desk.leftMs = performance.now();
      },
      true,
    );
    root.addEventListener("click", (event) => this.click(event));
    root.addEventListener("submit", (event) => event.preventDefault());
    root.addEventListener("pointerover", ({ target }) => this.highlight(target));
    root.addEventListener("change", ({ target }) => {
      if (target.matches("[data-mute-type]") && target.value)
        this.actions.mute("ship_type", target.value, target.value, true);
      if (target.matches("[data-since]")) this.desk.refilter({ ...this.desk.filter, since: target.value });
      if (target.matches("#incident")) this.actions.setIncident(target.value.trim());
    });
    note.field.addEventListener("input", () => this.desk.paintState());
    note.field.addEventListener(
      "blur",
      ({ relatedTarget }) => relatedTarget?.dataset.verdict || this.actions.saveNote(),
    );
    this.desk.filters.addEventListener("input", ({ target }) => {
      if (target.name === "scope") this.desk.setAside = null;
      clearTimeout(this.desk.searching);
      this.desk.searching = setTimeout(
        () => this.desk.refilter(),
        target.name === "ship" ? SEARCH_AFTER_MS : 0,
      );
    });
    this.desk.exporter.addEventListener("input", () => this.desk.kept.set("cover", this.desk.cover));
  }

  highlight(target) {
    const similar = target.closest("a[data-similar]")?.dataset.similar;
    for (const path of this.desk.all("path.similar"))
      path.classList.toggle("lit", path.dataset.similar === similar);
    const id = target.closest(".line, .pin")?.dataset.case;
    for (const each of this.desk.all(".line, g.pin")) each.classList.toggle("lit", each.dataset.case === id);
  }

  closeMenus(except = []) {
    for (const menu of this.desk.all("details[open]")) menu.open = except.includes(menu);
  }

  key(event) {
    const [target] = event.composedPath();
    const key = event.key?.toLowerCase();
    const endsText = key === "escape" || (key === "enter" && !event.shiftKey);
    if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey || !this.desk.kept) return;
    if (document.querySelector(STREAMLIT_MENU)) return;
    if (this.desk.find("details[open]")) {
      if (key !== "escape") return;
      this.closeMenus();
      return target.blur();
    }
    if (target.matches(TEXT_FIELD) && target !== this.desk.note.field) {
      if (target.name === "ship" && endsText) this.endSearch(event, target);
      if (target.id === "incident" && endsText) target.blur();
      return;
    }
    if (this.desk.note.isBeingWritten) return this.write(event, target, endsText);
    if (key === "enter" && target.matches(".line")) return target.click();
    // The top bar's link to this page keeps the focus after it is clicked, and has nowhere left to lead.
    const leadsHere = target.closest?.("[data-testid=stHeader] a")?.pathname === location.pathname;
    if (key === "enter" && (this.desk.case || (target.matches("button, a, summary") && !leadsHere))) return;
    if (target.type === "range" && key.startsWith("arrow")) return;
    const work = this.workOf(key);
    if (!work) return;
    event.preventDefault();
    if (!event.repeat || (MOVES[key] && !this.desk.moves.length)) work();
  }

  endSearch(event, field) {
    event.preventDefault();
    field.blur();
    this.desk.refilter();
  }

  write(event, target, endsText) {
    if (event.key === "Tab") this.desk.note.isBeingWritten = false;
    else if (!endsText && target !== this.desk.note.field) this.desk.note.focus();
    if (!endsText) return;
    event.preventDefault();
    this.desk.note.finish();
  }

  workOf(key) {
    if (MOVES[key] || key === "enter") return () => this.desk.go({ move: MOVES[key] ?? "next" });
    if (key === "z") return () => this.actions.undo();
    if (this.desk.root.dataset.mode !== "case") return null;
    if (key === "escape") return () => this.desk.go({ case_ids: [] });
    if (key === "t") return () => this.desk.note.focus();
    return KEYS[key] && (() => this.press(key));
  }

  press(key) {
    const [button, name] = [this.desk.find(KEYS[key]), key.toUpperCase()];
    if (this.desk.moves.length) this.ignore(name, NOT_ON_SCREEN);
    // The key was most likely meant for the next case, which cannot come.
    else if (button?.dataset.verdict && this.desk.isCaseUnsaved)
      this.ignore(name, "the next case needs a connection");
    else button?.click();
  }

  ignore(what, why) {
    const notice = this.desk.find("#ignored");
    notice.textContent = `${what} did nothing: ${why}.`;
    clearTimeout(this.noticing);
    this.noticing = setTimeout(() => (notice.textContent = ""), 5000);
  }

  click(event) {
    const { target } = event;
    if (target.closest("label")?.querySelector("[data-tick]") && !target.dataset.tick) return;
    const control = target.closest("[data-ship], [data-tick], [data-case], [data-do], [data-first], button");
    if (!control || (this.desk.map.wasDragged && target.closest(".stage"))) return;
    const on = control.dataset;
    // The second click of a double click would land on whatever has taken the first one's place.
    const isRepeatable = on.move || on.tick || /zoom|play|tick/.test(on.do);
    if (event.detail > 1 && !isRepeatable)
      return on.verdict && this.ignore("The second click", "it was a double click");
    if ((on.verdict || on.do === "mute") && this.desk.moves.length)
      return this.ignore("The click", NOT_ON_SCREEN);
    if (on.ship) this.openShip(event, control);
    else if (on.tick) this.desk.tick([on.tick], control.checked);
    else if (on.case) this.desk.go({ move: "open", case_ids: [on.case] });
    else if (on.verdict) this.actions.judge(on.verdict, on.do ? this.desk.case.rule : undefined);
    else if (on.move) this.desk.go({ move: on.move });
    else if (on.first) this.desk.turnTo(Number(on.first));
    else if (on.scope)
      this.desk.refilter({ ...this.desk.filter, scope: on.scope, set_aside: on.name ?? null });
    else if (on.incident)
      this.desk.refilter({ ...this.desk.filter, incident: control.ariaPressed === "true" ? "" : on.incident });
    else if (on.bulk) this.actions.dismiss(on.bulk);
    else if (on.export) this.actions.export(on.export);
    else if (on.draft) this.actions.settleDraft(on.draft, control.parentElement.dataset.id);
    else if (on.unmute) this.actions.mute(on.unmute, on.value, on.label, false);
    else if (on.withdraw) this.actions.withdraw(Number(on.withdraw), on.label);
    else this.command(on.do, control);
  }

  command(name, control) {
    const { map, case: shown } = this.desk;
    const commands = {
      brief: () => this.desk.go({ case_ids: [] }),
      reset: () => this.desk.refilter(NO_FILTER),
      seen: () => this.actions.markAsSeen(),
      undo: () => this.actions.undo(),
      mute: () => shown.mmsi && this.actions.mute("mmsi", shown.mmsi, shown.label, !shown.is_muted),
      "tick-all": () => this.tickAll(control.checked),
      "close-up": () => {
        this.desk.isWhole = !this.desk.isWhole;
        map.look(null);
      },
      "zoom-in": () => map.zoom(2),
      "zoom-out": () => map.zoom(1 / 2),
      play: () => this.desk.player.toggle(),
    };
    commands[name]?.();
  }

  tickAll(isTicked) {
    const lines = this.desk.screen.lines.filter((line) => !isTicked || !line.verdict || line.in_part);
    this.desk.tick(
      lines.map(({ id }) => id),
      isTicked,
    );
  }

  // Through Streamlit, which keeps what this tab has open. A new tab gets the link itself.
  openShip(event, link) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    this.desk.leftMs = performance.now();
    this.desk.tellStreamlit("ship", link.dataset.ship);
  }
}
