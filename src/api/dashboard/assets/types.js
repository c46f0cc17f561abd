// The plan API's shapes, as docs/api.md gives them. Only the type checker reads this file.

/** @typedef {"pending" | "in_progress" | "completed" | "blocked" | "cancelled"} Status */

/**
 * @typedef {object} Item
 * @property {string} [id]
 * @property {string} content
 * @property {Status} status
 * @property {string} [note]
 * @property {string} [section]
 * @property {string} [parent]
 * @property {Check} [check]
 */

/**
 * @typedef {object} Check
 * @property {"required" | "claimed" | "running" | "failed" | "passed" | "waived"} state
 * @property {string[]} [passed]
 * @property {{command: string, ending: string, output: string}} [failure]
 */

/** @typedef {{id: string, agent: string, client: string | null}} Taken */

/** @typedef {Record<Status | "total", number>} Summary */

/**
 * @typedef {object} Usage
 * @property {number} turns
 * @property {number} rounds
 * @property {number} prompt_tokens
 * @property {number} cached_tokens
 * @property {number} completion_tokens
 * @property {number} recited_tokens
 * @property {number} tool_tokens
 * @property {number} estimated_tokens
 */

/**
 * @typedef {object} UsageReport
 * @property {"owner" | "model" | "owner-model" | "day"} by
 * @property {string} from
 * @property {string} to
 * @property {(Usage & {owner?: string, model?: string | null, day?: string})[]} usage
 * @property {Usage} total
 */

/** @typedef {{tool: number, recitations: number, writes: number, trail: number}} Footprint */

/**
 * @typedef {object} Turn
 * @property {string} at
 * @property {string} api
 * @property {string} recognised_by
 * @property {boolean} side
 * @property {boolean} tool_offered
 * @property {string} rung
 * @property {number} hidden_rounds
 * @property {Footprint | null} context
 * @property {number} keeper_failures
 * @property {string | null} shown
 */

/**
 * @typedef {object} Session
 * @property {string} id
 * @property {string | null} name
 * @property {string | null} title
 * @property {boolean} has_own_title
 * @property {"active" | "blocked" | "stalled" | "finished" | null} status
 * @property {"circles" | "turns" | "time" | null} stalled_by
 * @property {string | null} project
 * @property {string | null} client
 * @property {string | null} model
 * @property {string | null} owner
 * @property {string} tenant
 * @property {string | null} parent
 * @property {string | null} origin
 * @property {number} revision
 * @property {string} etag
 * @property {Item[]} todos
 * @property {string} [brief]
 * @property {{title: string, text?: string}[]} [sections]
 * @property {string[]} [findings]
 * @property {Taken[]} taken
 * @property {Summary} summary
 * @property {Usage} usage
 * @property {string} created_at
 * @property {string} active_at
 * @property {Turn | null} last_turn
 */

/**
 * @typedef {object} Revision
 * @property {number} revision
 * @property {string} at
 * @property {string} author
 * @property {string | null} by
 * @property {string | null} agent
 * @property {number | null} restores
 * @property {Record<string, string[] | undefined>} changes
 * @property {{kind: string, items: string[]}[]} concerns
 * @property {Item[]} todos
 */

/** @typedef {{q: string, status: string, project: string, tenant: string}} Filter An empty field lets all through. */

/** @typedef {{is_gateway: boolean, needs_tenant: boolean, is_admin: boolean, owner: string | null}} Access */

/** @typedef {{name: string, tenant: string, keys: number | null, spent_keys: number}} Owner */

/** @typedef {Partial<Session> & {moved?: string}} Parts Those of a plan to replace, and the id of an item that moves. */

export {};
