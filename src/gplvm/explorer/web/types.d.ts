// What the Python side writes, and the shapes that the scripts pass among themselves.

type Floats = Float64Array | Float32Array;
type Numbers = number[] | Floats | Int32Array | Uint16Array | Uint8Array;
type Properties<Element> = Partial<Omit<Element, "style">> & { style?: string };

// The scene, from scene.py. An array of several axes is flat, in the order of its rows.

interface Scene {
  noun: string;
  item?: string;
  lead: string;
  /** Whether the first annotation names the rows. */
  named?: boolean;
  /** The position of each of the page's rows in the data. */
  rows: Int32Array;
  guides: Int32Array;
  mean: Float64Array;
  std: Float32Array;
  axes: Dimension[];
  /** The dimensions to show at first. */
  first: number[];
  dimensions?: { verdict: string; needed: number; added: { gain: number; text: string; total: string }[] };
  /** How much of each view each dimension explains. */
  shares?: { view: string; texts: string[] }[];
  annotations: (Classes & { name: string; quiet?: boolean })[];
  colour: string | null;
  columns: Columns;
  judged?: Judged;
  clips?: { name: string; rows: Int32Array; seconds: number }[];
  /** Latent points, from the root of a tree to each of its ends. */
  lineages?: { name: string; points: number[][] }[];
  decoder: { kind: string };
  view: { kind: string };
  findings: { text: string; sound: boolean }[];
  warnings: string[];
  notes: string[];
  history: { seconds: Float64Array; best: Float64Array; caption: string };
}

interface Dimension {
  name: string;
  column: string;
  title?: string;
  meaning?: string;
  /** The average row at its low end, and at its high one. */
  ends?: Float32Array[];
  knots?: { x: Float64Array; y: Float64Array };
  ticks?: number[];
}

interface Classes {
  levels: string[];
  codes: Numbers;
  ordered: boolean;
  /** Its levels are classes, even if they are many and look like numbers. */
  categorical?: boolean;
  graded?: boolean;
  /** For each level, if the data came with its own. */
  colours?: (string | null)[];
}

interface Columns {
  names: string[];
  ranked: Int32Array;
  varying: Uint8Array;
  low: Float64Array;
  high: Float64Array;
  /** In single precision, they are departures from `base`. */
  measured?: Floats;
  base?: Float64Array;
  sizes?: Float64Array;
  /** 1 where the true value lies below the measured one, and 2 where it lies above. */
  sides?: Uint8Array;
  kinds?: string[];
  levels?: (string[] | null)[];
  skill?: Float64Array;
  coverage?: Float64Array;
}

interface Judged {
  score: Float32Array;
  p_value: Float32Array;
  foreign: Uint8Array;
  worst: Int32Array;
}

interface Mapping {
  factors: { family: string; dims: Int32Array; mixture: number[][] | null }[];
  lengthscales: Float64Array;
  origin: Float64Array;
  centres: Float64Array;
  columns: Int32Array;
  weights: Float64Array;
  basis: Float64Array;
  group: Int32Array;
  shrinkage: Float64Array;
  signal: Float64Array;
  noise: Float64Array;
  offset: Float64Array | null;
  scale: Float64Array;
  centre: Float64Array;
  varying: Uint8Array;
  sizes?: Float64Array;
  design?: Float32Array;
  effects?: Float64Array;
}

/** Each column has one coded column from `first` on if it is a quantity, and several if it holds classes. */
interface Table {
  /** One for each view. */
  mapping: Mapping[];
  coders: (Quantity | Indicators)[];
  /** For each row and coded column, the mean and standard deviation given the row's other cells. */
  rows?: Float32Array;
}

type Quantity = { first: number; knots: Float64Array; heights: Float64Array; bounds: Float64Array; whole: boolean };
type Indicators = { first: number; centre: Float64Array; slots: Int32Array; shares: Float64Array };

interface Tasks {
  anchors: Int32Array;
  inverse: Float64Array;
  lengthscales: Float64Array;
  signal: number;
  slopes: Float64Array;
  offset: number;
  kinship: Float64Array;
  centre: Float64Array;
  unit: Float64Array;
  curves: Curves;
}

type Category = { count: number; places: Float64Array; distinct: number };

type Curves = { profiles: string[]; classes: (Category | null)[] } & Record<
  | "mean"
  | "std"
  | "lengthscales"
  | "tilts"
  | "shares"
  | "effects"
  | "support"
  | "whitening"
  | "weights"
  | "known"
  | "signal"
  | "level"
  | "noise",
  Float64Array
>;

interface CurvesOptions {
  inputs: { name: string; range: number[]; start: number; lengthscale: number; classes: string[] }[];
  first: number;
  output: string;
  comparable: boolean;
  measurements: { task: Int32Array; values: Float64Array; inputs: Float64Array };
}

interface Skeleton {
  names: string[];
  parents: number[];
  offsets: number[][];
  ends: boolean[];
  /** The joint that carries the body. Those before it stay at rest. */
  base: number;
}

interface BodyOptions {
  skeleton: Skeleton;
  parents: number[];
  colours: string[];
  bones: number[][];
  axes: number[][];
  upright: number[][];
  size: number;
  lever: number;
  floor: number;
  turn: number;
  centre: Float64Array;
  directions: Float64Array;
}

// Within the page.

interface Decoded {
  mean: Float64Array;
  std: Float64Array;
  /** For a column that is not normal: its band, the chance of each class, and how far off a value is. */
  ranges?: number[][];
  shares?: number[][];
  miss?: (column: number, value: number) => number;
}

interface Decoder {
  /** Whether it is equally sure everywhere. */
  isEven: boolean;
  /** The terms in one `doubt`. */
  cost: number;
  decode(point: number[], row?: number | null): Decoded;
  /** A variance to shade by. */
  doubt(point: number[]): number;
}

interface ColumnDecoder {
  /** The mean and standard deviation. */
  column(point: number[], column: number): number[];
  /** The mean for every row. */
  fitted(column: number): Float64Array;
}

interface View {
  title: string;
  show(decoded: Decoded, row: number | null, point: number[]): void;
  pin?(column: number): void;
  picture?(values: Numbers): Node;
  difference?(values: Numbers, title: string): Node;
}

interface Page {
  map: import("./map/map.js").LatentMap;
  probe: import("./map/probe.js").Probe;
  gestures: import("./map/gestures.js").Gestures;
  visit(row: number): void;
}

interface Variable {
  name: string;
  column?: number;
  values?: () => Numbers;
  classes?: () => Classes;
}

type Axis = { title: string; range: number[]; ticks?: { at: number; text: string }[] };
type Look = { colour: string; radius: number; opacity?: number; hollow?: boolean };
type Group = { name?: string; colour: string; rows: number[] };
type Colouring = { groups: Group[]; entries: Group[]; scale?: HTMLElement };
type Mode = { move?(trail: number[][]): void; end?(trail: number[][], event: PointerEvent): void };
type Select = (rows: number[], keys: { shiftKey: boolean; altKey: boolean }) => void;
type Match = { text: string; row?: number; rows?: number[]; column?: number };
type Spread = { mean: number; variance: number; low: number; high: number };
type Difference = { name: string; column?: number; level?: string; spreads: Spread[]; range: number[]; effect: number };
type Pose = { place: number[]; rotations: number[][][] };
