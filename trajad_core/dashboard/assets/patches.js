// The browser's half of patches.py.

// deck.gl ignores a click whose press and release it handles over 250 ms apart. Without a GPU it takes
// longer than that to find what was pressed, so every click would be lost. Streamlit does not pass on the
// option that lifts the limit, so it is set on the map itself. A drag is still told by its distance.
function deckOf(element) {
  const wrapper = element.closest?.("#deckgl-wrapper") ?? {};
  const fiber = wrapper[Object.keys(wrapper).find((key) => key.startsWith("__reactFiber"))];
  for (let hook = fiber?.return.memoizedState; hook; hook = hook.next) {
    if (hook.memoizedState?.current?.deck) return hook.memoizedState.current.deck;
  }
}
addEventListener(
  "pointerdown",
  ({ target }) => deckOf(target)?.eventManager?.manager.get("click").set({ time: Infinity }),
  true,
);

// Streamlit makes a step in the history of every change to the URL. Back should lead to the last page.
const push = history.pushState.bind(history);
history.pushState = (state, title, url) =>
  new URL(url, location.href).pathname === location.pathname
    ? history.replaceState(state, title, url)
    : push(state, title, url);
