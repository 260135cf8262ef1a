// The browser's half of actions.py.

// A value that a field refuses is never sent, so the server would act on the one before it.
const REFUSED_FIELD = "input:enabled:is(:out-of-range, [aria-invalid=true])";
const ACTION = ".stButton button, .stFormSubmitButton button, .stFileUploader";
const NEEDS_NO_FIELD = "[class*=st-key-cancel_], [class*=st-key-reset_]";

function refuseWhileAFieldIsWrong(event) {
  const field = document.querySelector(REFUSED_FIELD);
  if (!field || !event.target.closest?.(ACTION) || event.target.closest(NEEDS_NO_FIELD)) return;
  event.preventDefault();
  event.stopPropagation();
  const range = field.min && field.max ? ` It must be from ${field.min} to ${field.max}.` : "";
  const refusal = Object.assign(document.createElement("div"), { className: "refusal", role: "alert" });
  refusal.textContent = `Nothing was done: correct “${field.ariaLabel}” first.${range}`;
  document.querySelector(".refusal")?.remove();
  document.querySelector(".stApp").append(refusal);
  setTimeout(() => refusal.remove(), 8000);
  field.focus();
}
for (const kind of ["click", "drop"]) addEventListener(kind, refuseWhileAFieldIsWrong, true);

// The server names a download in every run until it has been fetched.
const started = new Set();
window.trajadDownload = (url) => {
  if (!started.has(url)) Object.assign(document.createElement("a"), { href: url, download: "" }).click();
  started.add(url);
};

// A page that fills the window gives up the room that the banners above it take.
const banners = () => [...document.querySelectorAll(".st-key-notices, .st-key-feed_ended")];
const GAP_PX = 15;
const resizes = new ResizeObserver(() => {
  const px = banners().reduce((sum, { offsetHeight }) => sum + (offsetHeight && offsetHeight + GAP_PX), 0);
  document.documentElement.style.setProperty("--banners", `${px}px`);
});
const followBanners = () => banners().forEach((each) => resizes.observe(each));
new MutationObserver(followBanners).observe(document.body, { subtree: true, childList: true });
followBanners();

// For the notice that the open data or model was deleted, which may take a half-written note off the page.
addEventListener(
  "input",
  (event) => {
    const [field] = event.composedPath();
    if (field.matches?.("textarea, input[type=text]:not([role=combobox])")) window.trajadLastTyped = field.value;
  },
  true,
);
