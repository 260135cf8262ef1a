// The note field. What differs from the saved note is a draft, which the browser keeps until it is saved.

class Note {
  constructor(field, drafts) {
    Object.assign(this, { field, drafts });
    this.case = null; // between two cases the field has none, and what is typed goes to the next
    // From the focus until the analyst ends it. A dialog can take the focus away in the middle of a word.
    this.isBeingWritten = false;
    field.addEventListener("focus", () => (this.isBeingWritten = true));
    field.addEventListener("input", () => this.keep());
  }

  // Undefined if it is as saved: another tab may have written a newer one since.
  get changed() {
    return this.case && this.field.value.trim() !== this.case.note ? this.field.value : undefined;
  }

  keep() {
    const note = this.changed;
    if (this.case) this.drafts.set(this.case.id, note === undefined ? undefined : { case: this.case, note });
  }

  // The case as it now stands has this note, or is about to.
  markSaved() {
    this.case.note = this.field.value.trim();
    this.keep();
  }

  leave() {
    if (this.case) [this.case, this.field.value] = [null, ""];
  }

  enter(shown) {
    const typedAhead = this.case ? "" : this.field.value;
    // A case that has been joined to another has a new id, and takes its draft along.
    const kept = this.drafts.values().find((each) => each.case.ids.some((id) => shown.ids.includes(id)));
    const draft = this.case ? this.changed : kept?.note;
    if (kept && draft !== undefined) this.drafts.set(kept.case.id, undefined);
    const text = [draft ?? shown.note, typedAhead].filter(Boolean).join("\n");
    if (text.trim() !== this.field.value.trim()) this.field.value = text;
    this.case = shown;
    if (draft !== undefined || typedAhead) this.keep();
  }

  finish() {
    this.isBeingWritten = false;
    this.field.blur();
  }

  focus() {
    this.field.focus();
    this.field.selectionStart = this.field.value.length;
  }
}
