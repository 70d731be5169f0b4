// Takes a page off show when its login ends in another window, or has ended before Back restores it.
const windows = new BroadcastChannel("login");

export async function leaveIfLoggedOut() {
  const response = await fetch(location.href, { method: "HEAD" }).catch(() => null);
  if (response?.status === 401) location.reload();
}

// A logout leads to the login page, as does a login that has expired.
if (location.pathname === "/login") windows.postMessage("ended");
else windows.onmessage = leaveIfLoggedOut;

addEventListener("pageshow", ({ persisted }) => {
  if (!persisted || !document.querySelector("form[action='/logout']")) return;
  document.body.replaceChildren();
  location.reload();
});
