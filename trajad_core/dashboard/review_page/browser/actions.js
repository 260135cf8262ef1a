// What the analyst does to cases: verdicts, notes, rules and mutes, taking them back, and exports.

const MOST_UNDONE = 200;

const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;

class Actions {
  constructor(desk) {
    this.desk = desk;
  }

  // What this tab can undo on the open data, oldest first.
  get done() {
    return this.desk.kept?.get("done") ?? [];
  }

  set done(actions) {
    this.desk.kept?.set("done", actions.slice(-MOST_UNDONE));
  }

  // `onUndo` holds the case to go back to, and a note to give back.
  act(action, onUndo = {}) {
    const token = this.desk.outbox.add(action);
    if (!["undo", "seen"].includes(action.do))
      this.done = [...this.done, { token, label: action.label, ...onUndo }];
    this.desk.hasJustActed = true;
    this.desk.say("");
    this.desk.paintState();
  }

  answered(action, { changed, overruled, refusal }) {
    const { label, cases, note, token } = action;
    if (!changed) this.done = this.done.filter((each) => each.token !== token);
    if (refusal && note !== undefined) this.desk.drafts.set(cases[0].id, { case: cases[0], note });
    if (refusal) this.desk.say(`Not saved: ${label}. ${refusal}`, true);
    else if (action.do !== "undo") this.desk.say(`${changed ? "Saved" : "Already saved"}: ${label}.`);
    else if (!changed) this.desk.say(`Nothing to undo: ${label} was already deleted.`, true);
    else this.desk.say(`Undone: ${label}.${overruled ? " A later verdict on it stands." : ""}`);
  }

  record(cases, label, changes, onUndo) {
    const { seen_id = this.desk.screen.seen_id, given_on = this.desk.screen.data_name } = cases[0];
    this.act({ do: "judge", label, cases, seen_id, given_on, ...changes }, onUndo);
  }

  judge(verdict, rule) {
    const [shown, note] = [this.desk.case, this.desk.note.changed];
    const label = `${verdict} ${rule ? "here for" : "on"} ${isolated(shown.label)}`;
    // If the wrong key was pressed, the note still stands.
    const draft = note !== undefined && !shown.verdict ? { case: { ...shown }, note } : undefined;
    this.record([shown], label, { verdict, note, rule }, { ids: shown.ids, draft });
    shown.verdict = verdict;
    this.desk.note.markSaved();
    // A rule moves its case to the end of the list, so the next case is the one after the previous.
    this.desk.go({ move: "onward", ...(rule && shown.previous_id && { case_ids: [shown.previous_id] }) });
  }

  saveNote() {
    const [shown, note] = [this.desk.note.case, this.desk.note.changed];
    if (note === undefined || !shown.verdict) return;
    this.record([shown], `the note on ${isolated(shown.label)}`, { note }, { ids: shown.ids });
    this.desk.note.markSaved();
    this.desk.paintState();
  }

  dismiss(verdict) {
    const cases = this.desk.tickedLines;
    this.desk.ticked.clear();
    this.record(cases, `${verdict} on ${counted(cases.length, "case")}`, { verdict }, { ids: [] });
    this.desk.refresh();
  }

  mute(what, value, name, muted) {
    const isOpenShip = what === "mmsi" && value === this.desk.case?.mmsi;
    const label = `${muted ? "muting" : "unmuting"} ${isolated(name)}`;
    const action = { do: "mute", what, value, muted, label, data_id: this.desk.opened.data_id };
    this.act(action, { ids: isOpenShip ? this.desk.case.ids : undefined });
    isOpenShip && muted ? this.desk.go({ move: "onward" }) : this.desk.refresh();
  }

  setIncident(incident) {
    const { id, ids, data_id, label: ship } = this.desk.case;
    const label = incident ? `${isolated(ship)} in ${isolated(incident)}` : `${isolated(ship)} in no incident`;
    this.act({ do: "incident", ids: [id], incident, data_id, label }, { ids });
    this.desk.refresh();
  }

  markAsSeen() {
    const { ids, up_to } = this.desk.screen.unseen;
    const label = `${counted(ids.length, "case")} marked as seen`;
    if (ids.length) this.act({ do: "seen", ids, up_to, label, data_id: this.desk.opened.data_id });
    this.desk.refresh();
  }

  undo() {
    const { token, label, ids, draft } = this.done.at(-1) ?? {};
    if (!token) return this.desk.say("There is nothing to undo.");
    this.done = this.done.slice(0, -1);
    this.act({ do: "undo", undoes: token, label });
    if (!ids) return this.desk.refresh();
    this.desk.go({ move: ids.length ? "open" : null, case_ids: ids });
    if (!draft) return;
    this.desk.drafts.set(draft.case.id, draft);
    if (draft.case.id === this.desk.case?.id) this.desk.case = draft.case; // in case the server is away
  }

  settleDraft(what, id) {
    const { case: its, note } = this.desk.drafts.get(id);
    if (what === "open") return this.desk.opened.data_id && this.desk.go({ move: "open", case_ids: its.ids });
    if (what === "save")
      this.record([{ ...its, verdict: its.verdict ?? "unsure" }], `the note on ${isolated(its.label)}`, {
        note,
      });
    this.desk.drafts.set(id, undefined);
    this.desk.paintState();
    this.desk.refresh();
  }

  async export(format) {
    const request = { view: this.desk.view, format, ...this.desk.cover };
    this.desk.say("Exporting…");
    try {
      await this.desk.outbox.sendOrFail();
      const href = URL.createObjectURL(await (await ask("export", request)).blob());
      const download = format === "html" ? "trajad-report.html" : `trajad-cases.${format}`;
      Object.assign(document.createElement("a"), { href, download }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60000);
      this.desk.say(`Exported: ${download}`);
    } catch ({ message }) {
      this.desk.say(`Nothing was exported. ${message}`, true);
    }
  }

  withdraw(ruleId, name) {
    this.act({ do: "withdraw", rule_id: ruleId, label: `withdrawing the rule for ${isolated(name)}` });
    this.desk.refresh();
  }
}
