// The twodoors client for browsers and Node. Its types and options are in twodoors.d.ts.
(() => {
  const page = globalThis.document;
  const home = page?.currentScript?.src.replace(/[^/]*(\?.*)?$/, "");
  const NAME = "twodoors_id";
  let remembered;

  // Blocked storage throws.
  const attempt = (work) => {
    try {
      return work();
    } catch {}
  };

  function visitor(domain) {
    const cookie = attempt(() => page.cookie.match(/(?:^|; )twodoors_id=([^;]+)/)[1]);
    const id = (remembered =
      cookie ||
      attempt(() => localStorage[NAME]) ||
      remembered ||
      crypto.getRandomValues(new Uint32Array(4)).join("-"));
    const scope = domain ? `;domain=${domain}` : "";
    // Safari shortens the life of a server's cookie once a script sets it.
    if (!cookie) attempt(() => (page.cookie = `${NAME}=${id};path=/;max-age=31536000;samesite=lax${scope}`));
    if (!attempt(() => page.cookie.includes(id))) attempt(() => (localStorage[NAME] = id));
    return id;
  }

  const outage = (code, detail) => ({ status: 503, code, detail });
  const isOutage = (answer) => answer.status >= 500 || answer.status === 429;
  const report = (error, what) => console[isOutage(error) ? "warn" : "error"](`twodoors: ${what}: ${error.detail}`);

  function twodoors({ url = home, unit_id, timeout = 1500, key, domain } = {}) {
    if (!url) throw new TypeError("twodoors: pass the service's url");
    const unit = () => unit_id ?? (page && visitor(domain));
    const exposures = new WeakMap();
    let batch;

    // A string body goes as text/plain, which needs no preflight.
    async function post(path, request, wait, keepalive) {
      try {
        const response = await fetch(url.replace(/\/*$/, path), {
          method: "POST",
          body: JSON.stringify(request),
          headers: key ? { authorization: `Bearer ${key}` } : {},
          credentials: "omit",
          signal: AbortSignal.timeout(wait),
          keepalive,
        });
        const answer = await response.json();
        if (answer.results || (answer.status && (response.ok || answer.code))) return answer;
      } catch {}
      return outage("unreachable", `No answer from ${url}`);
    }

    async function deliver(path, request, repeatable) {
      for (let pause = 1000; ; pause *= 3) {
        const answer = await post(path, request, 10000, true);
        if (!answer.code) return answer;
        if (!repeatable || !isOutage(answer) || pause > 3000) {
          report(answer, path);
          return { status: "failed", error: answer };
        }
        await new Promise((resume) => setTimeout(resume, pause));
      }
    }

    // Calls made in one tick share a request, of at most 100 slots.
    function ask(request, wait) {
      const slots = request.count ?? 1;
      if (!batch || batch.slots + slots > 100) {
        const next = (batch = { requests: [], slots: 0, wait });
        next.answer = Promise.resolve().then(() => {
          batch = null;
          return post("/choose/batch", { requests: next.requests }, next.wait + 100);
        });
      }
      batch.slots += slots;
      batch.wait = Math.max(batch.wait, wait);
      const place = batch.requests.push(request) - 1;
      return new Promise((resolve) => {
        const timer = setTimeout(resolve, wait, outage("timed_out", `No answer within ${wait} ms`));
        batch.answer.then((answer) => {
          clearTimeout(timer);
          resolve(answer.results?.[place] ?? answer);
        });
      });
    }

    async function choose(experiment, fallback, { timeout: wait = timeout, ...options } = {}) {
      const force = (page && new URLSearchParams(location.search).get(`twodoors.${experiment}`)) || undefined;
      const early = page?.prerendering && !options.defer;
      const request = { experiment, force, ...options, unit_id: options.unit_id ?? unit() };
      const answer = await ask(early ? { ...request, defer: true } : request, wait);
      if (!answer.code) {
        if (early) (answer.items ?? [answer]).forEach((item) => expose(item));
        return answer;
      }
      report(answer, experiment);
      const items = [fallback].flat().map((arm, place) => ({
        arm: arm?.key ?? arm,
        payload: arm?.payload ?? null,
        decision_id: null,
        probability: null,
        slot: place + 1,
      }));
      const { slot, ...first } = items[0] ?? {};
      const slate = options.count && { items: items.slice(0, options.count) };
      const counted = isOutage(answer) && !options.defer ? null : false;
      return { experiment, ...first, reason: "fallback", counted, ...slate, error: answer };
    }

    async function expose(choice, element) {
      const { decision_id } = choice;
      if (!decision_id) return { status: "ignored" };
      if (choice.counted) return { status: "duplicate" };
      if (page?.prerendering) await new Promise((shown) => page.addEventListener("prerenderingchange", shown));
      if (element)
        await new Promise((seen) =>
          new IntersectionObserver((entries, observer) => {
            if (entries.some((entry) => entry.isIntersecting)) seen(observer.disconnect());
          }).observe(element),
        );
      exposures.set(choice, deliver("/expose", { decision_id }, true));
      return exposures.get(choice);
    }

    async function reward(target, options) {
      const { decision_id } = target;
      const decided = "decision_id" in target;
      if (decided && !decision_id) return { status: "ignored" };
      const named = "arm" in target ? { decision_id } : decided ? target : { unit_id: unit(), ...target };
      const request = { ...named, ...options };
      const send = () => deliver("/reward", request, decided || request.event_id != null);
      const receipt = await send();
      // It may have overtaken its exposure, but waiting for that could outlast the page.
      return receipt.status === "ignored" && (await exposures.get(target))?.counted ? send() : receipt;
    }

    return { unit, choose, expose, reward };
  }

  if (typeof module === "object" && module.exports) module.exports = twodoors;
  else globalThis.twodoors = twodoors;
})();
