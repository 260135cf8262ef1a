// The Review page in the browser: what is on screen, and moving to another screen. screen.py draws them.
// The files of this folder are served as one module.

const NO_FILTER = {
  scope: "Cases",
  set_aside: null,
  verdict: "",
  ship: "",
  ship_types: [],
  first_day: "",
  last_day: "",
  incident: "",
  kind: "",
  zone: "",
};
const CHANGE_OF_PAGE_MS = 3000;
const POLL_MS = 2500;

// Within a sentence, a name keeps its writing direction to itself.
const isolated = (name) =>
  /^[ -~]*$/.test(name) ? name : `\u2068${name.replace(/[\u202a-\u202e\u2066-\u2069]/g, "")}\u2069`;
const linkedCase = () => new URLSearchParams(location.search).get("case");

// Streamlit takes the case out of the address as the page is left, so Back would otherwise lead to the brief.
addEventListener("popstate", () => (window.trajadWentBackTo = location.pathname));

export default function ({ data, parentElement, setTriggerValue }) {
  const root = parentElement.querySelector(".desk");
  root.desk ??= new Desk(root, data.workspace);
  root.desk.tellStreamlit = setTriggerValue;
  root.desk.open(data.opened, data.linked, data.zone);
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
    this.outbox.onAnswer = (action, answer) => this.actions.answered(action, answer);
    this.outbox.onChange = () => this.paintState();
    this.actions = new Actions(this);
    new Controls(this);
    this.outbox.send();
    this.poll();
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  all(selector) {
    return [...this.root.querySelectorAll(selector)];
  }

  open(opened, linked, zone) {
    const before = this.opened;
    if (JSON.stringify(opened) === JSON.stringify(before)) return;
    this.opened = opened;
    if (!opened.data_id) return this.paintState(); // deleted elsewhere: the case stays, and can still be judged
    if (opened.data_id === before?.data_id) return this.refresh();
    this.actions.saveNote();
    this.kept = new Stored(sessionStorage, `trajad/${this.workspace}/${opened.data_id}/`);
    if (!before && zone !== null) this.kept.set("filter", { ...NO_FILTER, zone }); // from the Events page
    this.filter = { ...NO_FILTER, ...this.kept.get("filter") };
    this.exporter.reset();
    for (const [name, value] of Object.entries(this.kept.get("cover") ?? {}))
      this.exporter.elements[name].value = value;
    const leftAt = window.trajadWentBackTo === location.pathname ? this.kept.get("case") : null;
    window.trajadWentBackTo = null;
    this.goToLink(before ? null : (linked ?? leftAt));
  }

  goToLink(id) {
    return this.go(id ? { move: "open", case_ids: [id] } : { case_ids: [] });
  }

  get filter() {
    const fields = new FormData(this.filters);
    const isListed = this.find('[name="ship_types"]');
    return {
      ...Object.fromEntries(fields),
      set_aside: this.setAside,
      ship_types: isListed ? fields.getAll("ship_types") : this.shipTypes,
    };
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
    return { ...this.opened, ...place, is_whole: this.isWhole, filter: this.filter };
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
    this.actions.saveNote();
    this.note.leave();
    if (move.case_ids?.length || move.move === "next") this.root.dataset.mode = "case"; // so that T works at once
    this.root.ariaBusy = "true";
    this.find('[data-do="close-up"]').disabled = true; // the next case would undo it
    if (this.moves.push(move) > 1) return;
    while (this.moves.length) {
      try {
        this.show(await this.fetchScreen({ sheet: null, is_whole: false, ...this.moves[0] }), true);
        this.moves.shift();
      } catch (error) {
        this.moves = [];
        this.failed(error);
      }
    }
    this.root.ariaBusy = "false";
    this.find('[data-do="close-up"]').disabled = false;
    this.root.dataset.mode = this.case ? "case" : this.screen.slots ? "brief" : "none";
    if (this.case) this.note.enter(this.case);
    if (!this.note.isBeingWritten) this.actions.saveNote();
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

  failed({ message, status }) {
    if (status === NOT_NOW && message !== this.trouble) this.rerun(); // which says what was deleted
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
    // A model has been trained or refreshed meanwhile. The rerun decides whether this tab follows it.
    if (this.ownModelId !== undefined && this.ownModelId !== screen.own_model_id) this.rerun();
    this.ownModelId = screen.own_model_id;
    if (screen.said) this.say(`${this.hasJustActed ? this.find("#said").textContent : ""} ${screen.said}`);
    this.hasJustActed = false;
    if (screen.has_left) {
      this.screen.stamp = screen.stamp;
      return this.say("This case has left the list. You can still give it a verdict.");
    }
    [this.screen, this.case] = [
      screen,
      screen.case && { ...screen.case, seen_id: screen.seen_id, given_on: screen.data_name },
    ];
    const incident = this.find("#incident");
    if (hasMoved || !incident.matches(":focus")) incident.value = this.case?.incident ?? "";
    incident.hidden = !this.case?.is_case;
    this.root.dataset.shows = this.case?.id ?? "";
    if (hasMoved) [this.map.view, this.isWhole] = [null, false];
    this.find('[data-do="close-up"] span').textContent = this.isWhole ? "Close-up" : "Whole track";
    this.map.show(screen.sheet);
    const [momentS, wasPlaying] = isSamePlace ? [this.player?.momentS, this.player?.run] : [];
    this.player?.remove();
    this.player = screen.replay && new Player(this.root, this.map, screen.replay, momentS);
    if (wasPlaying) this.player?.toggle();
    if (hasMoved) this.all('[aria-current="true"]').forEach(scrollIntoList);
  }

  // The address and the other pages follow the open case.
  announce() {
    const [url, id] = [new URL(location), this.case?.id ?? null];
    if (!this.screen.slots || this.isLeaving) return;
    this.kept.set("case", id);
    if (id === linkedCase() && !url.searchParams.has("in")) return;
    url.searchParams.delete("in"); // or a reload would undo the filters that are chosen later
    id ? url.searchParams.set("case", id) : url.searchParams.delete("case");
    history.replaceState(history.state, "", url);
    this.rerun();
  }

  // A rerun that is asked for during a change of page would take the tab back to this one.
  get isLeaving() {
    return performance.now() - this.leftMs < CHANGE_OF_PAGE_MS || !this.root.isConnected;
  }

  rerun() {
    const { id = null, trajectory_id = null } = this.case ?? {};
    if (!this.isLeaving) this.tellStreamlit("shows", { id, trajectory_id });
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
    for (const line of this.all(".cases [data-case]"))
      line.classList.toggle("unsaved", unsaved.has(line.dataset.case));
    this.isCaseUnsaved = unsaved.has(this.case?.id);

    for (const button of this.all("[data-verdict]:not([data-do])"))
      button.ariaPressed = button.dataset.verdict === this.case?.verdict;
    const [rule, here] = [this.case?.rule, this.find('[data-do="rule"]')];
    here.disabled = !rule;
    here.title = rule
      ? `Also sets the case aside when this ship does the same again within ${rule.radius_nm} nm`
      : "";
    const draft = this.case?.verdict
      ? "Not saved yet: Enter saves it."
      : "Not saved yet: it is saved with the verdict.";
    const pending = this.isCaseUnsaved ? "Not saved yet: kept in this browser and sent again." : "";
    this.find("#note-state").textContent = this.note.changed === undefined ? pending : draft;

    const last = this.actions.done.at(-1);
    Object.assign(this.find('[data-do="undo"]'), {
      disabled: !last,
      title: last ? `Undo: ${last.label}` : "",
    });
    for (const count of this.all("[data-count]"))
      count.textContent = this.screen.export_counts?.[count.dataset.count] ?? "";
    for (const option of this.all('[name="kind"] [data-label]')) {
      const count = this.screen.kind_counts?.[option.value] ?? 0;
      option.textContent = `${option.dataset.label} (${count.toLocaleString("en")})`;
      option.hidden = !count && !option.selected;
    }
    const { ship_types = [], first_day, last_day } = this.filter;
    this.find(".filters summary").classList.toggle(
      "active",
      Boolean(ship_types.length || first_day || last_day),
    );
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
    const isPart = count > 0 && count < this.screen.lines.length;
    Object.assign(this.find('[data-do="tick-all"]'), { checked: count > 0, indeterminate: isPart });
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
    tray.replaceChildren(
      ...drafts.map(({ case: { id, label, verdict }, note }) => {
        const row = Object.assign(document.createElement("div"), { className: "row" });
        row.innerHTML = `<span>Unsaved note on <b></b>:</span><span class="grow note"></span><button data-draft="open">Open</button>
        <button data-draft="save">${verdict ? "Save" : "Save as unsure"}</button><button data-draft="discard">Discard</button>`;
        [row.dataset.id, row.querySelector("b").textContent, row.querySelector(".note").textContent] = [
          id,
          isolated(label),
          note,
        ];
        return row;
      }),
    );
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
}

function scrollIntoList(item) {
  const list = item.parentElement;
  const lowest = item.offsetTop + Math.min(3 * item.offsetHeight, list.clientHeight / 2) - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), item.offsetTop - item.offsetHeight);
}
