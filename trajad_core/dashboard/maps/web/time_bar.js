// The strip under a map: a chart of traffic, the chosen period, and the clock of the replay.

const TICK_STEPS_S = [60, 300, 900, 1800, 3600, 10800, 21600, 43200, ...[1, 2, 7, 14, 30, 90, 365].map((d) => d * 86400)];
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const FRAME_MS = 50;
const WAKE_S = 4; // of the viewer's time
const PLAYS_IN_S = 150; // the speed starts at the slowest that plays the period in this time

const timeText = (timeS) => new Date(timeS * 1000).toISOString().slice(0, 16).replace("T", " ");

// NaN unless it reads "2024-06-15 05:30" or "2024-06-15", and is a real date.
function parsedTime(text) {
  const [, day, hour = "0", minute = "00"] = text.trim().match(/^(\d{4}-\d\d-\d\d)(?:[ T]+(\d\d?):(\d\d))?$/) ?? [];
  const full = `${day} ${hour.padStart(2, "0")}:${minute}`;
  const timeS = Date.parse(`${full.replace(" ", "T")}Z`) / 1000;
  return timeS >= 0 && timeText(timeS) === full ? timeS : NaN;
}

function tickText(timeS) {
  const date = new Date(timeS * 1000);
  return timeS % 86400 ? timeText(timeS).slice(11) : `${date.getUTCDate()} ${MONTHS[date.getUTCMonth()]}`;
}

class TimeBar {
  // `send` tells the server of a change, and `repaint` draws the ships again.
  constructor(root, send, repaint) {
    Object.assign(this, { root, send, repaint, nowS: null, replay: null, timer: null });
    this.part = (name) => root.querySelector(`.time-${name}`);
    this.inputs = [...root.querySelectorAll("input")];
    for (const input of this.inputs) input.onchange = () => this.typed();
    this.part("all").onclick = () => this.choose(null);
    this.part("play").onclick = () => (this.timer ? this.pause() : this.play());
    this.part("stop").onclick = () => this.stop();
    this.followDrags(this.part("chart"));
  }

  get isReplaying() {
    return this.nowS !== null;
  }

  get wakeS() {
    return WAKE_S * this.part("speed").value;
  }

  update(time) {
    this.root.hidden = !time;
    if (this.isReplaying && time?.name !== this.time.name) this.stop();
    const before = this.time;
    this.time = time;
    if (!time) return;
    if (time.start_s !== before?.start_s || time.end_s !== before?.end_s) this.showPeriod();
    this.showChart();
    this.part("all").disabled = !time.is_narrowed;
    if (!this.isReplaying) return;
    this.fetchReplay();
    const fromS = time.replay_from_s; // another track or event was chosen
    if (fromS !== before.replay_from_s && fromS > time.start_s && fromS < time.end_s) this.moveTo(fromS);
  }

  showPeriod() {
    const { start_s: startS, end_s: endS } = this.time;
    this.inputs.forEach((input, n) => {
      if (input !== document.activeElement || !this.isTyping) input.value = timeText(n ? endS : startS);
      input.setCustomValidity("");
    });
    this.isTyping = false;
    const stepS = TICK_STEPS_S.find((step) => (endS - startS) / step <= 9) ?? endS - startS;
    const ticks = [];
    for (let timeS = Math.ceil(startS / stepS) * stepS; this.shareAt(timeS) < 0.96; timeS += stepS) {
      ticks.push(element("span", { style: `left:${100 * this.shareAt(timeS)}%` }, tickText(timeS)));
    }
    this.part("ticks").replaceChildren(...ticks);
    if (this.isReplaying) return this.moveTo(Math.min(Math.max(this.nowS, startS), endS));
    const speeds = [...this.part("speed").options].map((option) => Number(option.value));
    this.part("speed").value = speeds.find((speed) => (endS - startS) / speed <= PLAYS_IN_S) ?? speeds.at(-2);
  }

  showChart() {
    const { ships } = this.time;
    const [most, width] = [Math.max(...ships), 1 / ships.length];
    const bars = ships.map((count, n) => (count ? `M${n * width} 1v${-count / most}h${0.9 * width}V1z` : ""));
    this.root.querySelector("path").setAttribute("d", bars.join(""));
    const scale = most > 1 ? `Ships heard, up to ${most.toLocaleString("en")} a bar.` : "When heard.";
    this.part("hint").textContent = `${scale} Drag to choose a period.`;
  }

  shareAt(timeS) {
    return (timeS - this.time.start_s) / (this.time.end_s - this.time.start_s);
  }

  typed() {
    const [startS, endS] = this.inputs.map((input) => parsedTime(input.value));
    const format = "Write the time as 2024-06-15 05:30.";
    this.inputs[0].setCustomValidity(Number.isNaN(startS) ? format : "");
    this.inputs[1].setCustomValidity(Number.isNaN(endS) ? format : endS <= startS ? "The end must follow the start." : "");
    for (const input of this.inputs) input.title = input.validationMessage;
    this.isTyping = true; // the answer must not overwrite the other field while it is being edited
    if (startS < endS) this.choose([startS, endS]);
  }

  choose(period) {
    this.isTyping &&= period !== null;
    this.send("period", { period });
  }

  // A drag chooses a period or, during a replay, moves the clock.
  followDrags(chart) {
    const band = chart.querySelector("rect");
    let fromS = null;
    const timeOf = (event) => {
      const box = chart.getBoundingClientRect();
      const share = Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1);
      return 60 * Math.round((this.time.start_s + share * (this.time.end_s - this.time.start_s)) / 60);
    };
    const spanOf = (event) => [fromS, timeOf(event)].sort((a, b) => a - b);
    chart.onpointerdown = (event) => {
      chart.setPointerCapture(event.pointerId);
      fromS = timeOf(event);
      chart.onpointermove(event);
    };
    chart.onpointermove = (event) => {
      if (fromS === null) return;
      if (this.isReplaying) return this.moveTo(timeOf(event));
      const [left, right] = spanOf(event).map((timeS) => this.shareAt(timeS));
      band.setAttribute("x", left);
      band.setAttribute("width", right - left);
    };
    chart.onpointerup = (event) => {
      if (fromS !== null && band.getAttribute("width") > 0.003) {
        this.isTyping = false;
        this.choose(spanOf(event));
      }
      band.setAttribute("width", 0);
      fromS = null;
    };
  }

  play() {
    const fromS = this.nowS ?? this.time.replay_from_s;
    this.moveTo(fromS > this.time.start_s && fromS < this.time.end_s ? fromS : this.time.start_s);
    this.part("play").textContent = "Pause";
    let lastMs = performance.now();
    this.timer = setInterval(() => {
      const elapsedS = Math.min(performance.now() - lastMs, 500) / 1000;
      lastMs = performance.now();
      if (!this.hasShipsAt(this.nowS)) return; // the clock waits for them
      this.moveTo(Math.min(this.nowS + elapsedS * this.part("speed").value, this.time.end_s));
      if (this.nowS >= this.time.end_s) this.pause();
    }, FRAME_MS);
  }

  pause() {
    clearInterval(this.timer);
    this.timer = null;
    this.part("play").textContent = "Play";
  }

  stop() {
    this.pause();
    Object.assign(this, { nowS: null, replay: null, replayUrl: null, isWaiting: false });
    this.root.classList.remove("replaying");
    this.part("play").textContent = "Replay";
    this.send("replay", { at_s: null });
    this.repaint();
  }

  hasShipsAt(timeS) {
    return this.replay !== null && this.replay.start_s <= timeS && timeS <= this.replay.end_s;
  }

  moveTo(timeS) {
    this.nowS = timeS;
    this.root.classList.add("replaying");
    this.part("now").textContent = timeText(timeS);
    for (const end of ["x1", "x2"]) this.root.querySelector("line").setAttribute(end, this.shareAt(timeS));
    // A long period comes in parts, one request at a time.
    if (!this.hasShipsAt(timeS) && !this.isWaiting) {
      this.isWaiting = true;
      this.send("replay", { at_s: timeS });
      this.fetchReplay(); // the part on offer may be the right one, and then the server changes nothing
    }
    this.repaint();
  }

  async fetchReplay() {
    const url = this.time.replay;
    if (!url || url === this.replayUrl) return;
    this.replayUrl = url;
    const replay = await fetch(url).then((answer) => answer.json()).catch(() => null);
    if (url !== this.replayUrl) return;
    if (!replay) return this.stop();
    Object.assign(this, { replay, isWaiting: false });
    this.moveTo(this.nowS);
  }
}
