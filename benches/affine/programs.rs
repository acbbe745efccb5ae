//! Pairs of an original and its transformation, in any size.

const MIN: &str = "#define min(x, y) ((x) < (y) ? (x) : (y))\n";

/// A product of matrices with constant extents, and its tiling.
pub fn tiled_product(extent: usize) -> (String, String) {
    let function = |body: &str| {
        format!(
            "{MIN}#define N {extent}\nvoid f(double a[N][N], double b[N][N], double c[N][N]) {{\n{body} {}\n}}\n",
            update("i")
        )
    };
    let tiles = ["i", "j", "k"].map(|x| format!("for (int t{x} = 0; t{x} < N; t{x} += 32)\n")).concat();
    let points =
        ["i", "k", "j"].map(|x| format!("for (int {x} = t{x}; {x} < min(N, t{x} + 32); {x}++)\n")).concat();
    (function(&loops(&["i", "j", "k"], "N")), function(&(tiles + &points)))
}

/// A product of matrices, and its outer loop unrolled and jammed, with a remainder loop.
pub fn jammed_product(factor: usize) -> (String, String) {
    let function = |body: String| {
        format!("void f(int n, double a[n][n], double b[n][n], double c[n][n]) {{\n{body}\n}}\n")
    };
    let inner = loops(&["j", "k"], "n");
    let copies: String = (0..factor).map(|copy| update(&format!("i + {copy}")) + "\n").collect();
    let main = format!("for (i = 0; i < n - {}; i += {factor})\n{inner}{{\n{copies}}}\n", factor - 1);
    let jammed = format!("int i;\n{main}for (; i < n; i++)\n{inner}{}", update("i"));
    (function(loops(&["i", "j", "k"], "n") + &update("i")), function(jammed))
}

/// Nests that each read what the one before wrote, and each of them tiled.
pub fn tiled_pipeline(stages: usize) -> (String, String) {
    let function = |nest: &str| {
        let stage = |stage| format!("{nest}a[{}][i][j] = a[{stage}][j][i] + a[{stage}][i][j];\n", stage + 1);
        format!(
            "{MIN}void f(int n, double a[{}][n][n]) {{\n{}}}\n",
            stages + 1,
            (0..stages).map(stage).collect::<String>()
        )
    };
    let tiles = ["i", "j"].map(|x| format!("for (int t{x} = 0; 32 * t{x} < n; t{x}++)\n")).concat();
    let points = ["i", "j"]
        .map(|x| format!("for (int {x} = 32 * t{x}; {x} < min(n, 32 * t{x} + 32); {x}++)\n"))
        .concat();
    (function(&loops(&["i", "j"], "n")), function(&(tiles + &points)))
}

fn loops(counters: &[&str], bound: &str) -> String {
    counters.iter().map(|x| format!("for (int {x} = 0; {x} < {bound}; {x}++)\n")).collect()
}

fn update(row: &str) -> String {
    format!("c[{row}][j] = c[{row}][j] + a[{row}][k] * b[k][j];")
}
