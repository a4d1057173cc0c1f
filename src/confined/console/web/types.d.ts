// What the console's API answers. Any string may be a server's, and is only ever shown as text.

type Level = "none" | "low" | "medium" | "high" | "critical";

interface Finding {
  pattern: string;
  level: Level;
  owasp: string;
  title: string;
  evidence: string;
  fix: string;
  in_force: boolean;
}

type Use = "wrapped" | "unwrapped" | "disabled" | "unlisted" | "unused";
type State =
  | "protected"
  | "waiting"
  | "cannot-start"
  | "outdated"
  | "unprotected"
  | "added"
  | "unwrapped"
  | "swapped"
  | "disabled"
  | "unused";
type GrantKey = "exec" | "hosts" | "listen" | "private_hosts" | "read" | "sockets" | "write";
type Mode = "allow" | "ask" | "deny";

interface Grant {
  key: GrantKey;
  value: string;
  hold: "approved" | "session" | "kept" | "waiting" | "refused" | "not-taken-up";
  in_force: boolean;
  why: string;
  /** A sentence, if another grant would still give this access, or may. */
  covered: string;
  /** Empty if it is in no policy file, and so cannot be removed. */
  id: string;
}

interface Note {
  kind: string;
  text: string;
  fix: string;
}

interface Reach {
  runs: string;
  entry: string;
  container: boolean;
  read: string[];
  write: string[];
  sockets: string[];
  hosts: string[];
  secrets: string[];
  rules: string[];
  pinned: boolean;
  tools: string[];
}

interface Server {
  name: string;
  id: string;
  /** Its client and its project. */
  place: string;
  file: string;
  policy: string;
  /** What its commands need: " --policy FILE", or nothing. */
  policy_option: string;
  use: Use;
  state: State;
  meaning: string;
  behind_bulkhead: boolean;
  running: boolean;
  gates: { text: string }[];
  unanswered: number;
  grants: Grant[];
  notes: Note[];
  /** From what is in force to the policy file, where an edit is held back. */
  edit: DiffLine[];
  judged: boolean;
  reach: Reach | null;
  levels: Level[];
  findings: Finding[];
}

interface FlowNode {
  name: string;
  labels: string[];
  hosts: string[];
  shares: string[];
  use: Use;
  used_by: string;
}

interface FlowEdge {
  from: string;
  to: string;
  mode: Mode;
  guarded: boolean;
  /** Empty where that rule does not apply. */
  content: Mode | "";
  sequence: Mode | "";
}

interface Overview {
  policy: string;
  read_only: string;
  patterns: string[];
  meanings: string[];
  servers: Server[];
  flows: { nodes: FlowNode[]; edges: FlowEdge[] };
  problems: string[];
}

interface DiffLine {
  sign: "-" | "+" | " " | "@";
  text: string;
}

interface Waiting {
  id: string;
  server: string;
  ad_hoc: boolean;
  kind: string;
  title: string;
  reasons: string[];
  diff: DiffLine[];
  scopes: ("once" | "session" | "always")[];
  grant: { key: string; value: string } | null;
  /** A yes makes the writes that `diff` shows. */
  write: boolean;
  refused: boolean;
  /** False for a passage that was cut from a tool which still works. */
  blocks: boolean;
  command: string;
  since: string;
}

interface WaitingList {
  waiting: Waiting[];
  problems: string[];
  read_only: string;
}

interface JournalRecord {
  cursor: string;
  time: string;
  launch: string;
  server: string;
  call: number;
  tool: string;
  kind: string;
  verdict: string;
  subject: string;
  rule: string;
  reason: string;
  fix: string;
  arguments: Record<string, string>;
  user: string;
  /** The grant that would allow it, if any. */
  grant: GrantKey | "";
  target: string;
}

interface Offer {
  lines: string[];
  shown: string;
}

interface Outcome {
  outcome: string;
}

interface JournalPage {
  records: JournalRecord[];
  more: boolean;
}

interface Change {
  id: string;
  time: string;
  server: string;
  project: string;
  user: string;
  /** With several, any of them may have made it. */
  calls: { call: number; tool: string }[];
  is_command: boolean;
  /** Not empty if it is an undo. */
  undoes: string[];
  is_undone: boolean;
  is_finished: boolean;
  added: number;
  modified: number;
  deleted: number;
  not_kept: number;
  first_names: string[];
  /** The first few folders in which it changed something that is not recorded. */
  skipped: string[];
  skipped_count: number;
}

interface ChangeList {
  changes: Change[];
  more: boolean;
  problems: string[];
}

interface ChangedFile {
  name: string;
  /** What a change did to it, or what an undo would do. */
  label: "added" | "modified" | "deleted" | "mode" | "restore" | "remove" | "set-mode";
  note: string;
  warning: string;
  diff: DiffLine[];
  is_cut: boolean;
}

interface SomeFiles {
  files: ChangedFile[];
  total: number;
}

interface UndoPlan {
  shown: string;
  problems: string[];
  simple: SomeFiles;
  conflicts: SomeFiles;
  impossible: SomeFiles;
}

interface UndoOutcome {
  id: string;
  done: number;
  left: SomeFiles;
}
