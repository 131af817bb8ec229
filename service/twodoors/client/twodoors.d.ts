/** Makes a client. Its methods never reject: a failure is logged, and returned as `error`. */
declare function twodoors(settings?: twodoors.Settings): twodoors.Client;

declare namespace twodoors {
  type Id = string | number;

  interface Settings {
    /** The service, with any path prefix. By default, where this script was loaded from. */
    url?: string;
    /** By default a random id, kept in the `twodoors_id` cookie. Node has no default. */
    unit_id?: Id;
    /** Milliseconds until `choose` gives its fallback. 1500 by default. */
    timeout?: number;
    /** The cookie's domain, to share the id between subdomains. */
    domain?: string;
    /** A `server` key, for Node. Never put one in a page. */
    key?: string;
  }

  interface Client {
    /** The id that calls are made for. */
    unit(): Id | undefined;
    /** Calls made in the same tick share one request. A list is the fallback of a slate. */
    choose<Payload = unknown>(
      experiment: string,
      fallback: Fallback<Payload> | readonly Fallback<Payload>[],
      options?: ChooseOptions,
    ): Promise<Choice<Payload>>;
    /** Counts a deferred decision: now, or once the element first comes into view. */
    expose(decision: Decision, element?: Visible): Promise<Outcome<"applied" | "duplicate" | "ignored">>;
    /** Credits a choice or slot, or else this unit in an experiment or for a goal. It outlives the page. */
    reward(target: Target, options?: RewardOptions): Promise<Receipt>;
  }

  /** `Element`, spelt so that these types also compile without the DOM's. */
  type Visible = typeof globalThis extends { Element: { prototype: infer Type } } ? Type : never;

  type Fallback<Payload> = string | { key: string; payload?: Payload };

  interface ChooseOptions {
    unit_id?: Id;
    timeout?: number;
    context?: Record<string, string | number | boolean | null>;
    /** Draw among these arms only. */
    eligible?: readonly string[];
    /** Assign now, and count at `expose`. */
    defer?: boolean;
    /** Rank this many distinct arms, as `items`. */
    count?: number;
    /** Preview this arm. By default, the page's `?twodoors.EXPERIMENT=ARM`. */
    force?: string;
    /** The visitor's User-Agent, when a server asks for them. */
    user_agent?: string;
  }

  interface Decision {
    /** Null when nothing was stored, and so nothing can be credited. */
    decision_id: string | null;
  }

  interface Served<Payload> extends Decision {
    arm: string;
    payload: Payload | null;
    probability: number | null;
  }

  interface Slot<Payload = unknown> extends Served<Payload> {
    slot: number;
  }

  interface Choice<Payload = unknown> extends Served<Payload> {
    experiment: string;
    reason: Reason;
    /** Null when that is unknown, as after a timeout. */
    counted: boolean | null;
    items?: Slot<Payload>[];
    /** Why the caller's fallback was served. */
    error?: Problem;
  }

  type Reason =
    | "assigned"
    | "sticky"
    | "forced"
    | "bot"
    | "holdout"
    | "paused"
    | "concluded"
    | "unavailable"
    | "fallback";

  interface RewardOptions {
    /** 1 by default. */
    reward?: number;
    goal?: string;
    /** Distinct events add up, and a repeated one counts once. */
    event_id?: Id;
  }

  type Target = RewardOptions & (Decision | ({ unit_id?: Id } & ({ experiment: string } | { goal: string })));

  type RewardStatus = "applied" | "duplicate" | "late" | "ignored";

  interface Outcome<Status> {
    status: Status | "failed";
    detail?: string;
    error?: Problem;
  }

  interface Receipt extends Outcome<RewardStatus> {
    results?: { experiment: string; arm: string; status: RewardStatus; detail?: string }[];
  }

  interface Problem {
    status: number;
    code: string;
    detail: string;
  }
}

export = twodoors;
export as namespace twodoors;
