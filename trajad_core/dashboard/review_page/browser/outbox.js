// Talking to the server, and keeping the analyst's work in the browser until the server has it.

const RESEND_MS = 1500;
const ACTION_TIMEOUT_MS = 8000;
const KEEPALIVE_CHARACTERS = 15000; // browsers finish only small requests after a tab has closed
const [NEVER_VALID, NOT_NOW] = [400, 409]; // as in routes.py
const NO_CONNECTION = "No connection to trajad.";

async function ask(job, request, options = {}) {
  const body = JSON.stringify(request);
  const headers = { "Content-Type": "application/json" };
  const keepalive = job === "act" && body.length < KEEPALIVE_CHARACTERS;
  const response = await fetch(`review-desk/${job}`, {
    method: "POST",
    headers,
    body,
    keepalive,
    ...options,
  }).catch(() => {
    throw new Error(NO_CONNECTION);
  });
  if (response.ok) return response;
  const unexpected = { error: "trajad could not answer. The details are in the terminal that runs it." };
  const { error } = await response.json().catch(() => unexpected);
  throw Object.assign(new Error(error), { status: response.status });
}

// JSON values under a prefix. Each has a key of its own, so that two tabs never overwrite each other's.
class Stored {
  constructor(storage, prefix) {
    Object.assign(this, { storage, prefix });
  }

  get(key) {
    return JSON.parse(this.storage.getItem(this.prefix + key)) ?? undefined;
  }

  set(key, value) {
    if (value === undefined) this.storage.removeItem(this.prefix + key);
    else this.storage.setItem(this.prefix + key, JSON.stringify(value));
  }

  values() {
    const keys = Object.keys(this.storage).filter((key) => key.startsWith(this.prefix));
    return keys
      .sort()
      .map((key) => JSON.parse(this.storage.getItem(key)))
      .filter(Boolean);
  }
}

// Actions are sent in order until each is confirmed: also from another page, or by the next tab to open.
class Outbox {
  static of(workspace) {
    return ((window.trajadOutboxes ??= {})[workspace] ??= new Outbox(workspace));
  }

  constructor(workspace) {
    this.stored = new Stored(localStorage, `trajad/${workspace}/outbox/`);
    this.lastMs = 0;
    this.sending = Promise.resolve();
  }

  get waiting() {
    return this.stored.values();
  }

  add(action) {
    this.lastMs = Math.max(Date.now(), this.lastMs + 1);
    const token = `${this.lastMs}-${Math.random().toString(36).slice(2)}`;
    this.stored.set(token, { ...action, token });
    this.send();
    return token;
  }

  // Resolves when nothing waits, or when `trouble` says why something still does.
  send() {
    return (this.sending = this.sending.then(() => this.sendWaiting()));
  }

  async sendOrFail() {
    await this.send();
    if (this.trouble) throw new Error(this.trouble);
  }

  async sendWaiting() {
    clearTimeout(this.resending);
    for (let action; (action = this.waiting[0]);) {
      let answer;
      try {
        answer = await (await ask("act", action, { signal: AbortSignal.timeout(ACTION_TIMEOUT_MS) })).json();
      } catch (error) {
        if (error.status !== NEVER_VALID) {
          this.trouble = error.message;
          this.resending = setTimeout(() => this.send(), RESEND_MS);
          return this.onChange?.();
        }
        answer = { refusal: error.message };
      }
      this.stored.set(action.token, undefined);
      this.onAnswer?.(action, answer);
    }
    this.trouble = null;
    this.onChange?.();
  }
}
