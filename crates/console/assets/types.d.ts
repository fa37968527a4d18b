// The shapes of the calls in `src/api`. Only the type checker reads this.

/** A whole number of 64 bits, in decimal. */
type Big = string;
type Child = Node | string | number | null | undefined | false | Child[];

interface View { filter?: string; page?: number }
interface Place { page: number; size: number; total: number }
interface Paged<Row> { place: Place; rows: Row[] }

interface Session {
  version: string; read_only: boolean; secured: boolean; tls: boolean; mechanisms: string[];
  user: string | null;
}
interface Topic {
  name: string; internal: boolean; partitions: number; replicas: number; offline: number;
  under_replicated: number; records: Big | null; written: Big | null; size: number | null;
}
interface Overview extends Paged<Topic> {
  cluster_id: string | null; brokers: number; brokers_down: number[]; failed_directories: number;
  topics: number; partitions: number; offline: number; under_replicated: number;
  size: number | null;
}
interface Replicated {
  partition: number; leader: number | null; replicas: number[]; in_sync: number[];
  size: number | null;
}
interface Partition extends Replicated { start: Big | null; end: Big | null }
interface Replica extends Replicated { topic: string }
interface Setting { name: string; value: string | null; secret: boolean; source: string }
interface Directory {
  path: string; error: string | null; size: number; total: number | null; usable: number | null;
}
interface Broker {
  id: number; address: string | null; rack: string | null; leaders: number; replicas: number;
  out_of_sync: number; directories: Directory[] | null;
}
interface Voter { id: number; leader: boolean; endpoints: string[]; end: Big | null; lag: Big | null }
interface GroupRow {
  id: string; state: string; type: string; members: number | null; topics: string[];
  lag: Big | null;
}
interface Member {
  id: string; instance: string | null; client: string; host: string; partitions: number;
  lag: Big | null;
}
interface Commit {
  topic: string; partition: number; committed: Big | null; end: Big | null; lag: Big | null;
  client: string | null;
}
interface Group extends Paged<Commit> {
  state: string; type: string; assignor: string | null; coordinator: number | null;
  topics: string[]; lag: Big | null; read: Big | null; commits: number; members: Member[];
}
interface Step {
  topic: string; partition: number; current: Big | null; offset: Big; end: Big;
  caveat: string | null;
}
interface Payload { size: number; cut: boolean; text?: string; hex?: string }
interface Letter {
  topic: string; partition: number | null; offset: Big | null; group: string | null;
  type: string | null; message: string | null; trace: string | null;
}
interface Excerpt {
  partition: number; offset: Big; timestamp: Big | null; key: Payload | null;
  value: Payload | null; header_count: number; letter: Letter | null;
}
interface Whole extends Excerpt { headers: { name: string; value: Payload | null }[] }
type Cursor = Record<string, Big>;
type Start =
  | "newest" | "oldest" | { offset: Big } | { time: Big }
  | { before: Cursor } | { after: Cursor } | { since: Cursor };
interface Records {
  rows: Excerpt[]; scanned: number; more: boolean; cursor: Cursor; ends: Cursor; offline: number;
}
interface Position { topic: string; partition: number; offset: Big }
type Input = { text: string } | { hex: string } | null;
type Pairs = [string, string][];

/** Each call's question and answer. */
interface Calls {
  "session": [{}, Session];
  "sign-in": [Record<string, string>, { token: string }];
  "sign-out": [{}, {}];
  "overview": [{ view: View; internal: boolean; sort: string }, Overview];
  "topic": [{ topic: string; view?: View }, Paged<Partition> & { summary: Topic }];
  "settings": [{ topic: string } | { broker: number }, { rows: Setting[] }];
  "brokers": [{}, { rows: Broker[]; voters: Voter[] | null }];
  "replicas": [{ broker: number; view: View }, Paged<Replica>];
  "groups": [{ view: View; topic?: string }, Paged<GroupRow> & { unread: number }];
  "group": [{ group: string; view: View }, Group];
  "records": [{ topic: string; partition: number | null; start: Start; filter: string }, Records];
  "record": [Position, Whole];
  "create-topic": [
    { topic: string; partitions: number | null; replicas: number | null; settings: Pairs },
    { topic: string },
  ];
  "send": [
    { topic: string; partition: number | null; key: Input; value: Input; headers: Pairs },
    Position,
  ];
  "preview-reset": [
    { group: string; topic: string | null; to: string | Record<string, Big> },
    { rows: Step[] },
  ];
  "reset": [{ group: string; offsets: [string, number, Big][] }, { partitions: number }];
  "replay": [Position, Position];
}

/** What a page is given. */
interface Visit {
  /** The fragment's query. */
  query: URLSearchParams;
  /** Aborted when the visitor leaves the page. */
  signal: AbortSignal;
  readOnly: boolean;
}
interface Column<Row> {
  title: string;
  cell: (row: Row) => Child;
  /** A class: `number`, `wide`, ... */
  kind?: string;
}
interface Point { time: number; value: number }
