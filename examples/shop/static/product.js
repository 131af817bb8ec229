const doors = twodoors({ url: document.body.dataset.service });

// The server marks each decision that it deferred.
for (const element of document.querySelectorAll("[data-decision]")) {
  const decision = { decision_id: element.dataset.decision };
  doors.expose(decision, element);
  if (element.closest("#shelf")) element.addEventListener("click", () => doors.reward(decision));
}

// By unit: the cookie tells the service which button this visitor saw.
document.querySelector("summary").addEventListener("click", () => doors.reward({ goal: "details" }));
