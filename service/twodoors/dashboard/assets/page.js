// Conveniences. Every page works without them.

const signIn = document.getElementById("sign-in");
if (signIn) {
  signIn.elements.zone.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
  if (location.hash.startsWith("#key=")) {
    const key = location.hash.slice("#key=".length);
    history.replaceState(null, "", location.pathname + location.search);
    signIn.elements.key.value = decodeURIComponent(key);
    signIn.submit();
  }
}

(document.querySelector("[aria-invalid]") ?? document.querySelector("[role=alert]"))?.focus();

// Behind a proxy, only the browser knows the address at which the service is reached.
const address = document.querySelector(".brand").href.replace(/\/$/, "");
for (const place of document.querySelectorAll("[data-address]")) place.textContent = address;

for (const button of document.querySelectorAll("[data-copy]")) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    const snippet = document.getElementById(button.dataset.copy);
    try {
      await navigator.clipboard.writeText(snippet.textContent);
      button.textContent = "Copied";
    } catch {
      // Plain HTTP has no clipboard.
      getSelection().selectAllChildren(snippet);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}
