// The Review page in the browser: what is on screen, and what keys and clicks do. screen.py draws it.

const KEYS = {
  a: '[data-verdict="anomaly"]', n: '[data-verdict="normal"]', b: '[data-verdict="bad data"]',
  u: '[data-verdict="unsure"]', h: '[data-do="rule"]', m: '[data-do="mute"]', o: '[data-do="close-up"]',
  p: '[data-do="play"]',
};
const MOVES = { j: "next", arrowright: "next", k: "previous", arrowleft: "previous" };
const TEXT_FIELD = 'textarea, input:not([type="range"], [type="checkbox"], [type="radio"]), [contenteditable="true"]';
const STREAMLIT_MENU = '[role="dialog"], [role="listbox"], [role="menu"], [data-testid="stPopoverBody"]';
const NO_FILTER = { scope: "Cases", set_aside: null, verdict: "", ship: "", ship_types: [], first_day: "", last_day: "" };
const NOT_ON_SCREEN = "the next case was not on screen yet";
const POLL_MS = 2500;
const SEARCH_AFTER_MS = 200;
const MOST_UNDONE = 200;

// Within a sentence, a name keeps its writing direction to itself.
const isolated = (name) => (/^[ -~]*$/.test(name) ? name : `\u2068${name.replace(/[\u202a-\u202e\u2066-\u2069]/g, "")}\u2069`);
const linkedCase = () => new URLSearchParams(location.search).get("case");
const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".desk");
  root.desk ??= new Desk(root, data.workspace);
  root.desk.tellStreamlit = setTriggerValue;
  root.desk.open(data.opened, data.linked);
}

class Desk {
  constructor(root, workspace) {
    Object.assign(this, { root, workspace });
    this.case = null; // the one on screen
    this.screen = {};
    this.slots = {};
    this.ticked = new Set();
    this.moves = []; // while one is under way, no key may judge: the analyst has not seen where it leads
    this.requests = this.unanswered = 0;
    this.filters = this.find(".filters");
    this.exporter = this.find(".export");
    this.drafts = new Stored(localStorage, `trajad/${workspace}/drafts/`);
    this.note = new Note(this.find("#note"), this.drafts);
    this.map = new ZoomableMap(this.find(".stage"), () => this.refresh());
    this.outbox = Outbox.of(workspace);
    this.outbox.onAnswer = (action, answer) => this.answered(action, answer);
    this.outbox.onChange = () => this.paintState();
    this.listen();
    this.outbox.send();
    this.poll();
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  all(selector) {
    return [...this.root.querySelectorAll(selector)];
  }

  listen() {
    const { root, note } = this;
    const whileShown = (type, listener, capture = false) =>
      addEventListener(type, function relay(event) {
        root.isConnected ? listener(event) : removeEventListener(type, relay, capture);
      }, capture);
    whileShown("keydown", (event) => this.key(event));
    whileShown("pagehide", () => this.saveNote());
    whileShown("pointerdown", (event) => {
      const path = event.composedPath();
      this.closeMenus(path);
      if (!path.includes(note.field) && !document.querySelector(STREAMLIT_MENU)) note.isBeingWritten = false;
    }, true);
    whileShown("click", ({ target }) => {
      // A rerun that was asked for now would take the tab back to this page.
      if (target.closest?.("[data-testid=stHeader] a")) this.leftMs = performance.now();
    }, true);
    root.addEventListener("click", (event) => this.click(event));
    root.addEventListener("submit", (event) => event.preventDefault());
    root.addEventListener("pointerover", ({ target }) => this.highlight(target));
    root.addEventListener("change", ({ target }) => {
      if (target.matches("[data-mute-type]") && target.value) this.mute("ship_type", target.value, target.value, true);
    });
    note.field.addEventListener("input", () => this.paintState());
    note.field.addEventListener("blur", ({ relatedTarget }) => relatedTarget?.dataset.verdict || this.saveNote());
    this.filters.addEventListener("input", ({ target }) => {
      if (target.name === "scope") this.setAside = null;
      clearTimeout(this.searching);
      this.searching = setTimeout(() => this.refilter(), target.name === "ship" ? SEARCH_AFTER_MS : 0);
    });
    this.exporter.addEventListener("input", () => this.kept.set("cover", this.cover));
  }

  // ---- What is on screen

  open(opened, linked) {
    const before = this.opened;
    if (JSON.stringify(opened) === JSON.stringify(before)) return;
    this.opened = opened;
    if (!opened.data_id) return this.paintState(); // deleted elsewhere: the case stays, and can still be judged
    if (opened.data_id === before?.data_id) return this.refresh();
    this.saveNote();
    this.kept = new Stored(sessionStorage, `trajad/${this.workspace}/${opened.data_id}/`);
    this.filter = this.kept.get("filter") ?? NO_FILTER;
    const { title = "", summary = "" } = this.kept.get("cover") ?? {};
    [this.exporter.elements.title.value, this.exporter.elements.summary.value] = [title, summary];
    this.goToLink(before ? null : (linked ?? linkedCase()));
  }

  goToLink(id) {
    return this.go(id ? { move: "open", case_ids: [id] } : { case_ids: [] });
  }

  get filter() {
    const fields = new FormData(this.filters);
    const isListed = this.find('[name="ship_types"]');
    return { ...Object.fromEntries(fields), set_aside: this.setAside, ship_types: isListed ? fields.getAll("ship_types") : this.shipTypes };
  }

  set filter({ set_aside, ship_types, ...fields }) {
    [this.setAside, this.shipTypes] = [set_aside, ship_types];
    for (const [name, value] of Object.entries(fields)) this.filters.elements[name].value = value;
    for (const box of this.all('[name="ship_types"]')) box.checked = ship_types.includes(box.value);
  }

  get cover() {
    return Object.fromEntries(new FormData(this.exporter));
  }

  get view() {
    const place = { case_ids: this.case?.ids ?? [], first: this.first ?? 0, sheet: this.map.view };
    return { ...this.opened, ...place, filter: this.filter, since_s: this.kept.get("since_s") };
  }

  refilter(filter) {
    clearTimeout(this.searching);
    if (filter) this.filter = filter;
    this.kept.set("filter", this.filter);
    this.first = 0;
    this.go({ move: "filter" });
  }

  // To another case or to the brief. Moves are made in order, each from where the last one led.
  async go(move) {
    this.saveNote();
    this.note.leave();
    if (move.case_ids?.length || move.move === "next") this.root.dataset.mode = "case"; // so that T works at once
    this.root.ariaBusy = "true";
    if (this.moves.push(move) > 1) return;
    while (this.moves.length) {
      try {
        this.show(await this.fetchScreen({ sheet: null, ...this.moves[0] }), true);
        this.moves.shift();
      } catch (error) {
        this.moves = [];
        this.failed(error);
      }
    }
    this.root.ariaBusy = "false";
    this.root.dataset.mode = this.case ? "case" : this.screen.slots ? "brief" : "none";
    if (this.case) this.note.enter(this.case);
    if (!this.note.isBeingWritten) this.saveNote();
    this.paintState();
    this.announce();
  }

  // The same place, as it is now.
  async refresh(onlyIfChanged = false) {
    if (this.moves.length || !this.opened?.data_id) return;
    const request = this.requests + 1;
    try {
      const screen = await this.fetchScreen({ stamp: onlyIfChanged ? this.screen.stamp : null });
      if (request !== this.requests || this.moves.length) return;
      if (this.trouble) this.say("");
      if (screen.slots) this.show(screen, false);
      if (screen.case) this.note.enter(this.case);
      this.paintState();
    } catch (error) {
      if (request === this.requests) this.failed(error);
    }
  }

  async poll() {
    await new Promise((done) => setTimeout(done, POLL_MS));
    if (!this.root.isConnected) return;
    // A hidden tab does not ask, or new cases would count as seen.
    if (!document.hidden && !this.unanswered && this.opened.data_id) {
      await (this.screen.slots ? this.refresh(true) : this.goToLink(linkedCase()));
    }
    this.poll();
  }

  async fetchScreen(changes) {
    this.requests += 1;
    this.unanswered += 1;
    try {
      for (;;) {
        await this.outbox.sendOrFail();
        if (!this.opened.data_id) throw new Error("The data set has been deleted.");
        const lastAction = this.outbox.lastMs;
        const screen = await (await ask("screen", { ...this.view, ...changes })).json();
        if (lastAction === this.outbox.lastMs) return screen; // or else it is out of date already
      }
    } finally {
      this.unanswered -= 1;
    }
  }

  failed({ message }) {
    this.say(message, true);
    this.trouble = message;
    this.screen.stamp = null;
  }

  show(screen, hasMoved) {
    const isSamePlace = !hasMoved || (screen.case && screen.case.id === this.case?.id);
    const filter = this.filter;
    const scrolled = Boolean(screen.case) === Boolean(this.case) ? this.find(".cases")?.scrollTop : 0;
    for (const [name, html] of Object.entries(screen.slots)) {
      const slot = this.find(`[data-slot="${name}"]`);
      if (slot && html !== this.slots[name]) slot.innerHTML = this.slots[name] = html; // templates escape every value
    }
    this.filter = filter;
    this.find(".cases").scrollTop = scrolled ?? 0;
    this.kept.set("since_s", screen.since_s);
    if (screen.said) this.say(`${this.hasJustActed ? this.find("#said").textContent : ""} ${screen.said}`);
    this.hasJustActed = false;
    if (screen.is_withdrawn) {
      this.screen.stamp = screen.stamp;
      return this.say("This case has left the list. You can still give it a verdict.");
    }
    [this.screen, this.case] = [screen, screen.case && { ...screen.case, seen_id: screen.seen_id, given_on: screen.data_name }];
    this.root.dataset.shows = this.case?.id ?? "";
    if (hasMoved) this.map.view = null;
    this.map.show(screen.sheet);
    const [momentS, wasPlaying] = isSamePlace ? [this.player?.momentS, this.player?.run] : [];
    this.player?.remove();
    this.player = screen.replay && new Player(this.root, this.map, screen.replay, momentS);
    if (wasPlaying) this.player?.toggle();
    if (hasMoved) this.all('[aria-current="true"]').forEach(scrollIntoList);
  }

  // The address and the other pages follow the open case.
  announce() {
    if (!this.screen.slots || performance.now() - this.leftMs < 3000 || !this.root.isConnected) return;
    const url = new URL(location);
    const { id = null, trajectory_id = null } = this.case ?? {};
    if (id === url.searchParams.get("case")) return;
    id ? url.searchParams.set("case", id) : url.searchParams.delete("case");
    history.replaceState(history.state, "", url);
    this.tellStreamlit("shows", { id, trajectory_id });
  }

  say(text, isTrouble = false) {
    const said = this.find("#said");
    said.textContent = said.title = text.trim();
    said.classList.toggle("trouble", isTrouble);
    this.trouble = null;
  }

  // All that depends on the browser's own state: what is unsaved, ticked and undoable.
  paintState() {
    const waiting = this.outbox.trouble ? this.outbox.waiting : [];
    const unsaved = new Set(waiting.flatMap((action) => action.cases?.map(({ id }) => id) ?? []));
    const banner = this.find("#unsaved");
    banner.hidden = !waiting.length;
    banner.textContent = `${waiting.length} not saved yet`;
    banner.title = `Kept in this browser and sent again: ${waiting.map(({ label }) => label).join("; ")}`;
    for (const line of this.all(".cases [data-case]")) line.classList.toggle("unsaved", unsaved.has(line.dataset.case));
    this.isCaseUnsaved = unsaved.has(this.case?.id);

    for (const button of this.all("[data-verdict]:not([data-do])")) button.ariaPressed = button.dataset.verdict === this.case?.verdict;
    const [rule, here] = [this.case?.rule, this.find('[data-do="rule"]')];
    here.disabled = !rule;
    here.title = rule ? `Also sets the case aside when this ship does the same again within ${rule.radius_nm} nm` : "";
    const draft = this.case?.verdict ? "Not saved yet: Enter saves it." : "Not saved yet: it is saved with the verdict.";
    const pending = this.isCaseUnsaved ? "Not saved yet: kept in this browser and sent again." : "";
    this.find("#note-state").textContent = this.note.changed === undefined ? pending : draft;

    const last = this.kept?.get("done")?.at(-1);
    Object.assign(this.find('[data-do="undo"]'), { disabled: !last, title: last ? `Undo: ${last.label}` : "" });
    for (const count of this.all("[data-count]")) count.textContent = counted(this.screen.export_counts?.[count.dataset.count] ?? 0, "case");
    const { ship_types = [], first_day, last_day } = this.filter;
    this.find(".filters summary").classList.toggle("active", Boolean(ship_types.length || first_day || last_day));
    this.find(".days").hidden = !this.screen.timed;
    this.paintTicks();
    this.paintDrafts();
  }

  get tickedLines() {
    return (this.screen.lines ?? []).filter(({ id }) => this.ticked.has(id));
  }

  paintTicks() {
    const [bulk, count] = [this.find(".bulk"), this.tickedLines.length];
    if (!bulk) return;
    for (const box of this.all("[data-tick]")) box.checked = this.ticked.has(box.dataset.tick);
    this.find('[data-do="tick-all"]').checked = count > 0;
    bulk.hidden = !count;
    bulk.querySelector("b").textContent = count;
  }

  // Notes on other cases that wait for a verdict. They stay in view even if their case or data is gone.
  paintDrafts() {
    const tray = this.find(".drafts");
    const drafts = this.case ? [] : this.drafts.values();
    tray.hidden = !drafts.length;
    if (JSON.stringify(drafts) === this.paintedDrafts) return;
    this.paintedDrafts = JSON.stringify(drafts);
    tray.replaceChildren(...drafts.map(({ case: { id, label, verdict }, note }) => {
      const row = Object.assign(document.createElement("div"), { className: "row" });
      row.innerHTML = `<span>Unsaved note on <b></b>:</span><span class="grow note"></span><button data-draft="open">Open</button>
        <button data-draft="save">${verdict ? "Save" : "Save as unsure"}</button><button data-draft="discard">Discard</button>`;
      [row.dataset.id, row.querySelector("b").textContent, row.querySelector(".note").textContent] = [id, isolated(label), note];
      return row;
    }));
  }

  highlight(target) {
    const similar = target.closest("a[data-similar]")?.dataset.similar;
    for (const path of this.all("path.similar")) path.classList.toggle("lit", path.dataset.similar === similar);
    const id = target.closest(".line, .pin")?.dataset.case;
    for (const each of this.all(".line, g.pin")) each.classList.toggle("lit", each.dataset.case === id);
  }

  // ---- What the analyst does

  // `onUndo` holds the case to go back to, and a note to give back.
  act(action, onUndo = {}) {
    const token = this.outbox.add(action);
    if (action.do !== "undo") this.kept?.set("done", [...(this.kept.get("done") ?? []), { token, label: action.label, ...onUndo }].slice(-MOST_UNDONE));
    this.hasJustActed = true;
    this.say("");
    this.paintState();
  }

  answered(action, { changed, overruled, refusal }) {
    const { label, cases, note, token } = action;
    if (!changed) this.kept?.set("done", this.kept.get("done")?.filter((each) => each.token !== token));
    if (refusal && note !== undefined) this.drafts.set(cases[0].id, { case: cases[0], note });
    if (refusal) this.say(`Not saved: ${label}. ${refusal}`, true);
    else if (action.do !== "undo") this.say(`${changed ? "Saved" : "Already saved"}: ${label}.`);
    else if (!changed) this.say(`Nothing to undo: ${label} was already deleted.`, true);
    else this.say(`Undone: ${label}.${overruled ? " A later verdict on it stands." : ""}`);
  }

  record(cases, label, changes, onUndo) {
    const { seen_id = this.screen.seen_id, given_on = this.screen.data_name } = cases[0];
    this.act({ do: "judge", label, cases, seen_id, given_on, ...changes }, onUndo);
  }

  judge(verdict, rule) {
    const [shown, note] = [this.case, this.note.changed];
    const label = `${verdict} ${rule ? "here for" : "on"} ${isolated(shown.label)}`;
    // If the wrong key was pressed, the note still stands.
    const draft = note !== undefined && !shown.verdict ? { case: { ...shown }, note } : undefined;
    this.record([shown], label, { verdict, note, rule }, { ids: shown.ids, draft });
    shown.verdict = verdict;
    this.note.markSaved();
    this.go({ move: "onward" });
  }

  saveNote() {
    const [shown, note] = [this.note.case, this.note.changed];
    if (note === undefined || !shown.verdict) return;
    this.record([shown], `the note on ${isolated(shown.label)}`, { note }, { ids: shown.ids });
    this.note.markSaved();
    this.paintState();
  }

  dismiss(verdict) {
    const cases = this.tickedLines;
    this.ticked.clear();
    this.record(cases, `${verdict} on ${counted(cases.length, "case")}`, { verdict }, { ids: [] });
    this.refresh();
  }

  mute(what, value, name, muted) {
    const isOpenShip = what === "mmsi" && value === this.case?.mmsi;
    const label = `${muted ? "muting" : "unmuting"} ${isolated(name)}`;
    this.act({ do: "mute", what, value, muted, label }, { ids: isOpenShip ? this.case.ids : undefined });
    isOpenShip && muted ? this.go({ move: "onward" }) : this.refresh();
  }

  undo() {
    const done = this.kept?.get("done") ?? [];
    const { token, label, ids, draft } = done.pop() ?? {};
    if (!token) return this.say("There is nothing to undo.");
    this.kept.set("done", done);
    this.act({ do: "undo", undoes: token, label });
    if (draft) this.drafts.set(draft.case.id, draft);
    ids ? this.go({ move: ids.length ? "open" : null, case_ids: ids }) : this.refresh();
  }

  settleDraft(what, id) {
    const { case: its, note } = this.drafts.get(id);
    if (what === "open") return this.opened.data_id && this.go({ move: "open", case_ids: its.ids });
    if (what === "save") this.record([{ ...its, verdict: its.verdict ?? "unsure" }], `the note on ${isolated(its.label)}`, { note });
    this.drafts.set(id, undefined);
    this.paintState();
    this.refresh();
  }

  async export(format) {
    const request = { view: this.view, format, ...this.cover };
    this.say("Exporting…");
    try {
      await this.outbox.sendOrFail();
      const href = URL.createObjectURL(await (await ask("export", request)).blob());
      const download = format === "html" ? "trajad-report.html" : `trajad-cases.${format}`;
      Object.assign(document.createElement("a"), { href, download }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60000);
      this.say(`Exported: ${download}`);
    } catch ({ message }) {
      this.say(`Nothing was exported. ${message}`, true);
    }
  }

  // ---- Keys and clicks

  closeMenus(except = []) {
    for (const menu of this.all("details[open]")) menu.open = except.includes(menu);
  }

  key(event) {
    const [target] = event.composedPath();
    const key = event.key?.toLowerCase();
    const endsText = key === "escape" || (key === "enter" && !event.shiftKey);
    if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey || !this.kept) return;
    if (document.querySelector(STREAMLIT_MENU)) return;
    if (this.find("details[open]")) {
      if (key !== "escape") return;
      this.closeMenus();
      return target.blur();
    }
    if (target.matches(TEXT_FIELD) && target !== this.note.field) {
      if (target.name === "ship" && endsText) this.endSearch(event, target);
      return;
    }
    if (this.note.isBeingWritten) return this.write(event, target, endsText);
    if (key === "enter" && target.matches(".line")) return target.click();
    if (key === "enter" && (this.case || target.matches("button, a, summary"))) return;
    if (target.type === "range" && key.startsWith("arrow")) return;
    const work = this.workOf(key);
    if (!work) return;
    event.preventDefault();
    if (!event.repeat || (MOVES[key] && !this.moves.length)) work();
  }

  endSearch(event, field) {
    event.preventDefault();
    field.blur();
    this.refilter();
  }

  write(event, target, endsText) {
    if (event.key === "Tab") this.note.isBeingWritten = false;
    else if (!endsText && target !== this.note.field) this.note.focus();
    if (!endsText) return;
    event.preventDefault();
    this.note.finish();
  }

  workOf(key) {
    if (MOVES[key] || key === "enter") return () => this.go({ move: MOVES[key] ?? "next" });
    if (key === "z") return () => this.undo();
    if (this.root.dataset.mode !== "case") return null;
    if (key === "escape") return () => this.go({ case_ids: [] });
    if (key === "t") return () => this.note.focus();
    return KEYS[key] && (() => this.press(key));
  }

  press(key) {
    const [button, name] = [this.find(KEYS[key]), key.toUpperCase()];
    if (this.moves.length) this.ignore(name, NOT_ON_SCREEN);
    // The key was most likely meant for the next case, which cannot come.
    else if (button?.dataset.verdict && this.isCaseUnsaved) this.ignore(name, "the next case needs a connection");
    else button?.click();
  }

  ignore(what, why) {
    const notice = this.find("#ignored");
    notice.textContent = `${what} did nothing: ${why}.`;
    clearTimeout(this.noticing);
    this.noticing = setTimeout(() => (notice.textContent = ""), 5000);
  }

  click(event) {
    const { target } = event;
    if (target.closest("label")?.querySelector("[data-tick]") && !target.dataset.tick) return;
    const control = target.closest("[data-ship], [data-tick], [data-case], [data-do], [data-first], button");
    if (!control || (this.map.wasDragged && target.closest(".stage"))) return;
    const on = control.dataset;
    // The second click of a double click would land on whatever has taken the first one's place.
    const isRepeatable = on.move || on.tick || /zoom|play|tick/.test(on.do);
    if (event.detail > 1 && !isRepeatable) return on.verdict && this.ignore("The second click", "it was a double click");
    if ((on.verdict || on.do === "mute") && this.moves.length) return this.ignore("The click", NOT_ON_SCREEN);
    if (on.ship) this.openShip(event, control);
    else if (on.tick) this.tick([on.tick], control.checked);
    else if (on.case) this.go({ move: "open", case_ids: [on.case] });
    else if (on.verdict) this.judge(on.verdict, on.do ? this.case.rule : undefined);
    else if (on.move) this.go({ move: on.move });
    else if (on.first) this.turnTo(Number(on.first));
    else if (on.scope) this.refilter({ ...this.filter, scope: on.scope, set_aside: on.name ?? null });
    else if (on.bulk) this.dismiss(on.bulk);
    else if (on.export) this.export(on.export);
    else if (on.draft) this.settleDraft(on.draft, control.parentElement.dataset.id);
    else if (on.unmute) this.mute(on.unmute, on.value, on.label, false);
    else if (on.withdraw) this.withdraw(Number(on.withdraw), on.label);
    else this.command(on.do, control);
  }

  command(name, control) {
    const { map, case: shown } = this;
    const commands = {
      brief: () => this.go({ case_ids: [] }),
      reset: () => this.refilter(NO_FILTER),
      seen: () => this.markAsSeen(),
      undo: () => this.undo(),
      mute: () => this.mute("mmsi", shown.mmsi, shown.label, !shown.is_muted),
      "tick-all": () => this.tick(this.screen.lines.filter((line) => !control.checked || !line.verdict || line.in_part).map(({ id }) => id), control.checked),
      "close-up": () => map.look(map.view ? null : this.screen.close_up),
      "zoom-in": () => map.zoom(2),
      "zoom-out": () => map.zoom(1 / 2),
      play: () => this.player.toggle(),
    };
    commands[name]?.();
  }

  markAsSeen() {
    this.kept.set("since_s", undefined);
    this.refresh();
  }

  tick(ids, isTicked) {
    for (const id of ids) isTicked ? this.ticked.add(id) : this.ticked.delete(id);
    this.paintTicks();
  }

  async turnTo(first) {
    this.first = first;
    await this.go({});
    this.find(".cases").scrollTop = 0;
  }

  withdraw(ruleId, name) {
    this.act({ do: "withdraw", rule_id: ruleId, label: `withdrawing the rule for ${isolated(name)}` });
    this.refresh();
  }

  // Through Streamlit, which keeps what this tab has open. A new tab gets the link itself.
  openShip(event, link) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    this.leftMs = performance.now();
    this.tellStreamlit("ship", link.dataset.ship);
  }
}

function scrollIntoList(item) {
  const list = item.parentElement;
  const lowest = item.offsetTop + Math.min(3 * item.offsetHeight, list.clientHeight / 2) - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), item.offsetTop - item.offsetHeight);
}
