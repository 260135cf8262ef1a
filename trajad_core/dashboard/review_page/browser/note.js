// The note field. What differs from the saved note is a draft, which the browser keeps until it is saved.

class Note {
  constructor(field, drafts) {
    Object.assign(this, { field, drafts });
    this.case = null; // between two cases the field has none, and what is typed goes to the next
    field.addEventListener("input", () => this.keep());
  }

  get isFocused() {
    return this.field.getRootNode().activeElement === this.field;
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
    const before = this.case;
    const typedAhead = before ? "" : this.field.value;
    // A case that is joined to another while its note is being written takes the note along.
    const draft = before ? this.changed : this.drafts.get(shown.id)?.note;
    if (before && before.id !== shown.id) this.drafts.set(before.id, undefined);
    const text = [draft ?? shown.note, typedAhead].filter(Boolean).join("\n");
    const isAsTyped = before && this.isFocused && this.field.value.trim() === text.trim();
    if (!isAsTyped && text !== this.field.value) this.field.value = text;
    this.case = shown;
    if (draft !== undefined || typedAhead) this.keep();
  }

  focus() {
    this.field.focus();
    this.field.selectionStart = this.field.value.length;
  }
}
