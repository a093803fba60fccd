// What the Python side writes, and the shapes that the scripts pass among themselves.

type Floats = Float64Array | Float32Array;
type Numbers = number[] | Floats | Int32Array | Uint16Array | Uint8Array;
type Properties<Element> = Partial<Omit<Element, "style">> & { style?: string };

// The scene, from gplvm.explorer. An array of several axes is flat, in the order of its rows.

interface Scene {
  /** What a row is called, such as "cell". */
  noun: string;
  /** What a column is called, such as "gene". */
  item?: string;
  /** The sentence below the title. */
  lead: string;
  /** Whether the first annotation names the rows. */
  named?: boolean;
  /** The position of each of the page's rows in the data. */
  rows: Int32Array;
  /** The rows from which hidden dimensions are interpolated. */
  guides: Int32Array;
  /** The embedding and its standard deviations, by dimension and then by row. Those are in the axes' units. */
  mean: Float64Array;
  std: Float32Array;
  axes: Dimension[];
  /** The dimensions to show at first, unless there is a picture. */
  first: number[];
  /** That of `gplvm.project`, unless it is just the `first` dimensions. */
  picture?: Picture;
  /** Of the picture, or else of the `first` dimensions. */
  distortion?: Distortion;
  /** How many dimensions are needed, and the share of the variation that each adds. */
  dimensions?: { verdict: string; needed: number; added: { gain: number; text: string; total: string }[] };
  /** How much of each view each dimension explains. */
  shares?: { view: string; texts: string[] }[];
  /** For each dimension, whether it is shared among views or private to one, in words. */
  sharing?: string[];
  annotations: Annotation[];
  /** The name of the variable to colour by at first. */
  colour: string | null;
  columns: Columns;
  /** Only if the fit was assessed against data. */
  judged?: RowDiagnostics;
  predicted?: CellPredictions | null;
  inputs?: Inputs;
  /** Only if rows belong to subjects: the number of the latent point that each shares with the rest of its subject. */
  pointOfRow?: Int32Array;
  /** Only if rows belong to subjects, and the page has their measurements. */
  courses?: Courses;
  /** The unusual rows, if something other than the assessment has flagged them, and what they are. */
  flags?: { mask: Uint8Array; reason: string };
  /** Consecutive frames of motion, with the seconds for each. */
  clips?: { name: string; rows: Int32Array; seconds: number }[];
  /** Latent points, from the root of a tree to each of its ends. */
  lineages?: { name: string; points: number[][] }[];
  /** The name of the annotation that says which of them each row is in. */
  lineageLabel?: string;
  decoder: { kind: string };
  view: { kind: string };
  findings: { text: string; sound: boolean }[];
  warnings: string[];
  notes: string[];
  /** The best objective so far, against time. */
  history: { seconds: Float64Array; best: Float64Array; caption: string };
}

/** The observed inputs of a mapping. */
interface Inputs {
  controls: InputControl[];
  /** Of their RBF kernel, by coordinate. */
  lengthscales: Float64Array;
  /** By inducing point and then by coordinate. */
  centres: Float64Array;
  /** By row and then by input. */
  rows: Float64Array | null;
}

/** As `InputControl` in gplvm.maps.display. */
interface InputControl {
  name: string;
  classes: string[] | null;
  range: number[];
  typical: number;
  logScale: number;
  isLogAxis: boolean;
  mean: number;
  std: number;
  relevance: number;
  dated: boolean;
  origin: number;
  unit: number;
}

/** As `Courses` in gplvm.maps.display, for the page's rows. */
interface Courses {
  /** The name of the subjects' column. */
  group: string | null;
  subjectOfRow: Int32Array;
  rowTimes: Float64Array;
  timeName: string | null;
  dated: boolean;
  columns: Int32Array;
  /** Those that have a band. The arrays below are by subject, then by time, and then by column. */
  subjects: Int32Array;
  times: Float64Array;
  low: Float32Array;
  median: Float32Array;
  high: Float32Array;
}

interface Picture {
  /** The names of its axes. */
  columns: string[];
  /** By side and then by row. */
  mean: Float64Array;
  std: Float32Array;
  /** The rows from which a latent point is interpolated. */
  guides: Int32Array;
  /** How far the decoded rows move for a unit step along each latent dimension. */
  slopes: Float64Array;
}

/** Where a picture misleads. A row that was not in the sample on which this was measured has NaN. */
interface Distortion {
  /** The share of each row's nearest neighbours in the data that lie far from it in the picture. */
  torn: Float32Array;
  /** The share of its nearest neighbours in the picture that lie far from it in the data. */
  crowded: Float32Array;
  /** Pairs of rows that are such neighbours in the data, and lie farthest apart in the picture. */
  tears: Int32Array;
}

interface Dimension {
  name: string;
  /** Its name in an exported file. */
  column: string;
  title?: string;
  periodic?: boolean;
  meaning?: string;
  /** The average row at its low end, and at its high one. */
  ends?: Float32Array[];
  /** From latent coordinates x to the units y that the axis shows, in which its ticks are. */
  knots?: { x: Float64Array; y: Float64Array };
  ticks?: number[];
}

/** A level for each row, as that level's position. */
interface Classes {
  levels: string[];
  codes: Numbers;
  ordered: boolean;
  /** Its levels are classes, even if they are many and look like numbers. */
  categorical?: boolean;
  /** Its levels are ordinal, and are coloured along a scale. */
  graded?: boolean;
  /** For each level, if the data came with its own. */
  colours?: (string | null)[];
}

/** A column that was not fitted. A `quiet` one is only exported, and a `probability` is shown as a percentage. */
type Annotation = Classes & { name: string; quiet?: boolean; probability?: boolean };

interface Columns {
  names: string[];
  /** Those that the page can decode, with those first that change most. */
  ranked: Int32Array;
  varying: Uint8Array;
  /** The range in which to show each. */
  low: Float64Array;
  high: Float64Array;
  /** In single precision, they are offsets from `base`. */
  measured?: Floats;
  base?: Float64Array;
  /** Each row's size factor, for counts. */
  sizes?: Float64Array;
  /** 1 where the true value lies below the measured one, and 2 where it lies above. */
  sides?: Uint8Array;
  /** The views, and the number of each column's. */
  views?: { names: string[]; codes: Int32Array };
  kinds?: string[];
  levels?: (string[] | null)[];
  /** How well held-out values are predicted, and the share of them within their 90% intervals. */
  skill?: Float64Array;
  coverage?: Float64Array;
}

/** What the rest of its row predicts of each cell of some rows. Where the `value` is NaN, the decoded one must do. */
interface CellPredictions {
  rows: Int32Array;
  value: Float64Array;
  /** How far a quantity's band of one standard deviation reaches. */
  below: Float32Array;
  above: Float32Array;
  /** Of the measurements, in standard deviations. */
  residuals: Float32Array;
  /** Of the likeliest class, and of the measured one. */
  probability?: Float32Array;
  measuredProbability?: Float32Array;
  /** These rows' measurements, if the page has no room for those of all. */
  measured?: Float64Array;
}

/** The assessment of each row. */
interface RowDiagnostics {
  score: Float32Array;
  p_value: Float32Array;
  /** Whether it is flagged as unusual. */
  foreign: Uint8Array;
  /** Its most surprising column, or -1. */
  worst: Int32Array;
  /** What the rest of the row predicts in that column: a number, or else NaN and a label. */
  expected: Float64Array;
  expectedLabel?: Classes;
}

/** The posterior of a mapping. model/map-decoder.js has the formulas. */
interface Mapping {
  /** Of the kernel. A mixture has the weights and the precisions of some RBF kernels. */
  factors: { family: string; dims: Int32Array; mixture: number[][] | null }[];
  lengthscales: Float64Array;
  /** Subtracted from a latent point before the kernel is applied. */
  origin: Float64Array;
  /** The inducing points, or the latent points of an exact model. */
  centres: Float64Array;
  /** The columns that the page has room for. The arrays from here to `scale` are only for these. */
  columns: Int32Array;
  weights: Float64Array;
  basis: Float64Array;
  group: Int32Array;
  shrinkage: Float64Array;
  signal: Float64Array;
  noise: Float64Array;
  /** For counts, the log of each column's rate. */
  offset: Float64Array | null;
  scale: Float64Array;
  /** Every column's mean in the data. */
  centre: Float64Array;
  varying: Uint8Array;
  sizes?: Float64Array;
  /** Each row's covariates, and their coefficients for each column. */
  design?: Float32Array;
  effects?: Float64Array;
}

/** Each column has one coded column from `first` on if it is a quantity, and several if it holds classes. */
interface Table {
  /** One for each view. */
  mapping: Mapping[];
  coders: (QuantityCoder | ClassCoder)[];
}

/** A warp from the `knots` to their coded `heights`, and the valid values. */
type QuantityCoder = {
  first: number;
  knots: Float64Array;
  heights: Float64Array;
  bounds: Float64Array;
  whole: boolean;
};
/** Each indicator's mean, and for each class its indicator and its frequency. */
type ClassCoder = { first: number; centre: Float64Array; slots: Int32Array; shares: Float64Array };

/** The process over tasks. model/task-decoder.js has the formulas. */
interface Tasks {
  /** The tasks that are regressed on, and the inverse of their covariance. */
  anchors: Int32Array;
  inverse: Float64Array;
  /** The kernel over tasks is an RBF with these lengthscales and this variance, plus a linear one with `slopes`. */
  lengthscales: Float64Array;
  signal: number;
  slopes: Float64Array;
  /** The variance of a constant term in the input kernel. */
  offset: number;
  /** Each task's correlation with the shared process, which is 1 unless it came later and is unlike the others. */
  kinship: Float64Array;
  /** Each task's output centre and scale. */
  centre: Float64Array;
  unit: Float64Array;
  curves: Curves;
}

/** An input with classes: their latent positions, and the least squared distance between two. */
type Category = { count: number; places: Float64Array; distinct: number };

/** The kernel over standardised inputs. model/input-kernel.js has the formulas. */
interface InputKernelArrays {
  /** The families of the radial kernels in its mixture, and their weights. */
  profiles: string[];
  shares: Float64Array;
  /** For each input: its classes if it has any, and its lengthscale. */
  classes: (Category | null)[];
  lengthscales: Float64Array;
  /** For each input, the slope of the kernel's log amplitude, and the variance of its additive term. */
  tilts: Float64Array;
  effects: Float64Array;
}

/** The known tasks' posteriors. model/task-curves.js has the formulas. */
interface Curves {
  kernel: InputKernelArrays;
  /** What standardises each input. */
  mean: Float64Array;
  std: Float64Array;
  /** For each task, the prior variances of the input kernel, of the other terms, and of the noise. */
  signal: Float64Array;
  level: Float64Array;
  noise: Float64Array;
  /** The regression serves every task that the Nyström expansion does not. */
  regression?: TaskRegression;
  nystrom?: TaskNystrom;
}

interface TaskRegression {
  /** For each row of the fit. */
  inputs: Float64Array;
  task: Int32Array;
  weights: Float64Array;
  /** The lower triangle of the inverse of the Cholesky factor of the rows' covariance. */
  inverseRoot: Float64Array;
  overTasks: Float64Array;
  /** The variances of a constant in the input kernel, of one that all tasks share, and of each task's own. */
  offset: number;
  sharedBias: number;
  bias: Float64Array;
  /** The variance of the exponential kernel within a task. */
  specific: number;
  /** Each task's output centre and scale. */
  centre: Float64Array;
  unit: Float64Array;
}

interface TaskNystrom {
  tasks: Int32Array;
  /** Whether it gives the model's own predictions. */
  exact: boolean;
  kernel: InputKernelArrays;
  /** The standardised inputs of the features, and the matrix from the kernel at those to the features. */
  support: Float64Array;
  whitening: Float64Array;
  /** For each of its tasks, the features' weights in the mean, and the quadratic form of the explained variance. */
  weights: Float64Array;
  known: Float64Array;
}

interface CurvesOptions {
  inputs: { name: string; range: number[]; start: number; lengthscale: number; classes: string[] }[];
  /** The input to plot at first. */
  first: number;
  output: string;
  /** Whether the tasks are in the same units. */
  comparable: boolean;
  /** If any curve is only close to the model's, they come with its `mean` and `std` at their inputs. */
  measurements: { task: Int32Array; values: Float64Array; inputs: Float64Array; mean?: Floats; std?: Floats };
}

interface CellsOptions {
  trends?: GeneTrends | null;
  tests?: GeneTests[];
}

/** The results of `tl.gene_trends`. */
interface GeneTrends {
  /** The name of the annotation whose classes the lineages are. */
  label: string;
  lineages: string[];
  /** The genes that have trends. */
  columns: Int32Array;
  /** By lineage and then by step, in the units of the axis. */
  times: Float64Array;
  /** By gene, lineage and step. */
  mean: Float32Array;
  std: Float32Array;
  /** Whether they are of log(1 + count / size). */
  logged: boolean;
}

/** The results of one `tl.gene_tests`, for each column. One that was not tested has NaN. */
interface GeneTests {
  name: string;
  /** In words, and the number of each column's most significant one. */
  comparisons: string[];
  codes: Int32Array;
  q_value: Float64Array;
  effect: Float64Array;
  parting_time: Float64Array;
}

/** A gene along one lineage, at latent times, with the half-width of its band. */
type LineageCourse = { name: string; times: number[]; expression: Numbers; halfWidths: Numbers };

interface Skeleton {
  names: string[];
  parents: number[];
  offsets: number[][];
  /** Whether each joint is an end site, which has no channels. */
  ends: boolean[];
  /** The joint that carries the body. Those before it stay at rest. */
  base: number;
}

interface BodyOptions {
  skeleton: Skeleton;
  parents: number[];
  colours: string[];
  bones: number[][];
  /** The world's forward, sideways and upward directions. */
  axes: number[][];
  /** The base's usual rotation. */
  upright: number[][];
  size: number;
  /** The length that is one unit of the base's height among the features. */
  lever: number;
  floor: number;
  /** The first angle of view. */
  turn: number;
  /** The mean of the features, and their principal directions. */
  centre: Float64Array;
  directions: Float64Array;
}

// Within the page.

/** The predictive distribution of one column. */
type Prediction = { mean: number; std: number };

/** That of every column, or of every point along a curve. */
interface Decoded {
  mean: Float64Array;
  std: Float64Array;
  // A table whose columns are not normal also has these.
  /** Each column's band of one standard deviation. */
  ranges?: number[][];
  /** Of each class of each column. */
  probabilities?: number[][];
  /** Of a measurement, in standard deviations. */
  residual?: (column: number, value: number) => number;
  /** Whether the measured cells are predicted from the rest of their row, and not decoded from its latent point. */
  isFromOthers?: boolean;
}

/** From a latent point to data. */
interface Decoder {
  hasConstantVariance: boolean;
  /** About how many multiplications one `uncertainty` takes. */
  cost: number;
  decode(point: number[], row?: number | null): Decoded;
  /** A variance to shade the map's background by. */
  uncertainty(point: number[]): number;
}

/** A decoder that can be asked for one column. */
interface ColumnDecoder {
  column(point: number[], column: number): Prediction;
  /** The mean for every row. */
  fittedValues(column: number): Float64Array;
}

/** What shows the data at the probe. */
interface View {
  title: string;
  show(decoded: Decoded, row: number | null, point: number[]): void;
  /** Bring a column into sight. */
  pin?(column: number): void;
  /** Draw a value for each column. */
  picture?(values: Numbers): Node;
  /** Draw a signed difference for each column. */
  difference?(values: Numbers, title: string): Node;
}

/** What a view may use of the rest of the page. */
interface Page {
  map: import("./map/map.js").LatentMap;
  probe: import("./map/probe.js").Probe;
  gestures: import("./map/gestures.js").Gestures;
  visit(row: number): void;
}

/** Something with a number or a class for each row. */
interface Variable {
  name: string;
  /** Its position in the data, if it is one of the model's columns. */
  column?: number;
  /** Whether it is decoded, and so changes with the inputs. */
  isFitted?: boolean;
  values?: () => Numbers;
  classes?: () => Classes;
}

// Drawing.
/** A latent point, and its place on the map. */
type Position = { point: number[]; place: number[] };
type Tick = { at: number; text: string };
type Axis = { title: string; range: number[]; ticks?: Tick[] };
type DotStyle = { colour: string; radius: number; opacity?: number; hollow?: boolean };
type Slider = { input: HTMLInputElement; output: HTMLOutputElement; label: HTMLLabelElement };
/** Rows of one colour. */
type Group = { name?: string; colour: string; rows: number[] };
/** The groups in the order of drawing, those that are entries in the key, and any colour scale. */
type Colouring = { groups: Group[]; entries: Group[]; scale?: HTMLElement };
/** What a drag over the map does, at each step and at its end. */
type Mode = { move?(trail: number[][]): void; end?(trail: number[][], event: PointerEvent): void };

// Selecting.
type ModifierKeys = { shiftKey: boolean; altKey: boolean };
type Select = (rows: number[], keys: ModifierKeys) => void;
/** A result of a search: a row to go to, rows to select, or a column to colour by. */
type Match = { text: string; row?: number; rows?: number[]; column?: number };
/** Two lists of rows. */
type Comparison = { selected: number[]; others: number[] };
type SelectionListener = (mask: Uint8Array | null, comparison: Comparison) => void;
/** A group's values of one variable. Its bar goes from `low` to `high`. */
type Summary = { mean: number; variance: number; low: number; high: number };

/** How two groups differ in one variable, or in one `level` of it. */
interface Difference {
  name: string;
  column?: number;
  level?: string;
  selected: Summary;
  others: Summary;
  /** Of both groups' values. */
  range: number[];
  /** Cohen's d. */
  effect: number;
}

// Motion.
/** The base's position, and each joint's rotation within its parent. */
type Pose = { position: number[]; rotations: number[][][] };
/** Each joint's position in the world, and its standard deviation. */
type Joints = { places: number[][]; stds: number[] };
