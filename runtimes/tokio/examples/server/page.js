const login = document.querySelector("#login");
const refusal = document.querySelector("#refusal");

function element(tag, text, ...children) {
  const node = document.createElement(tag);
  node.append(text, ...children);
  return node;
}

async function logIn(replace = "") {
  const body = new URLSearchParams([...new FormData(login), ["replace", replace]]);
  const response = await fetch("/login", { method: "POST", body, redirect: "manual" });
  if (response.type === "opaqueredirect") return location.reload();
  refusal.hidden = false;
  if (!response.headers.get("content-type")?.includes("json")) {
    return refusal.replaceChildren(await response.text());
  }
  const choices = (await response.json()).map((session) => {
    const button = element("button", "End it and log in");
    button.onclick = () => logIn(session.id);
    const used = new Date(session.last_access).toLocaleTimeString();
    const client = `${session.user_agent ?? "unknown"} at ${session.address}`;
    return element("li", `${client}, last used ${used}`, button);
  });
  refusal.replaceChildren("Every seat of this account is taken.", element("ul", "", ...choices));
}

login?.addEventListener("submit", (event) => {
  event.preventDefault();
  logIn();
});

for (const button of document.querySelectorAll("[data-end]")) {
  button.onclick = async () => {
    await fetch(`/sessions/${button.dataset.end}`, { method: "DELETE" });
    location.reload();
  };
}

// This page has just used a session, so if there is none now, its cookie was refused.
const cookieCheck = fetch("/session").then((response) => {
  document.querySelector("#no-cookie").hidden = response.status !== 404;
});
