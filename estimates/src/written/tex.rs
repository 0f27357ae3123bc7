//! LaTeX as the text that it sets.

/// Each word is a symbol, and then what sets it in mathematics.
const SYMBOLS: &str = r"α\alpha β\beta γ\gamma δ\delta ε\varepsilon ϵ\epsilon ζ\zeta η\eta θ\theta ϑ\vartheta ι\iota
    κ\kappa λ\lambda μ\mu µ\mu ν\nu ξ\xi οo π\pi ρ\rho σ\sigma ς\varsigma τ\tau υ\upsilon φ\varphi ϕ\phi χ\chi ψ\psi
    ω\omega Γ\Gamma Δ\Delta ∆\Delta Θ\Theta Λ\Lambda Ξ\Xi Π\Pi Σ\Sigma Υ\Upsilon Φ\Phi Ψ\Psi Ω\Omega Α\mathrm{A}
    Β\mathrm{B} Ε\mathrm{E} Ζ\mathrm{Z} Η\mathrm{H} Ι\mathrm{I} Κ\mathrm{K} Μ\mathrm{M} Ν\mathrm{N} Ο\mathrm{O}
    Ρ\mathrm{P} Τ\mathrm{T} Χ\mathrm{X} ≥\geq ≤\leq ≥\ge ≤\le ⩾\geq ⩽\leq ≧\geq ≦\leq ≠\neq ≠\ne ≈\approx ≡\equiv ∼\sim
    ≃\simeq ≅\cong ≪\ll ≫\gg ∝\propto ±\pm ∓\mp ×\times ÷\div −- ·\cdot ⋅\cdot ∗\ast ∘\circ →\rightarrow →\to
    ←\leftarrow ↔\leftrightarrow ⇒\Rightarrow ⇐\Leftarrow ⇔\Leftrightarrow ↑\uparrow ↓\downarrow ∞\infty √\surd ∑\sum
    ∏\prod ∫\int ∂\partial ∇\nabla ∈\in ∉\notin ⊂\subset ⊆\subseteq ∩\cap ∪\cup ∅\emptyset ∀\forall ∃\exists ∧\wedge
    ∨\vee ¬\neg ⊥\perp ∣\mid ℓ\ell ′{}' ″{}'' ✓\surd ✔\surd ✗\times †\dagger ‡\ddagger";
pub const SMALL: &str = "0123456789+-=()";
pub const RAISED: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾";
pub const LOWERED: &str = "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎";

/// Commands whose first arguments are no text, with how many those are.
const SETTINGS: &[(usize, &[&str])] = &[
    (
        1,
        &[
            "label",
            "hspace",
            "vspace",
            "phantom",
            "hphantom",
            "vphantom",
            "color",
            "textcolor",
            "cellcolor",
            "rowcolor",
            "colorbox",
            "cline",
            "cmidrule",
            "noalign",
            "scalebox",
            "parbox",
            "raisebox",
            "rotatebox",
            "begin",
            "end",
            "SetCell",
            "includegraphics",
            "hhline",
            "url",
            "href",
            "bibliography",
            "bibliographystyle",
            "setstretch",
            "linespread",
            "captionsetup",
            "arrayrulecolor",
            "usepackage",
            "documentclass",
            "pagestyle",
            "thispagestyle",
            "Xhline",
        ],
    ),
    (
        2,
        &[
            "multicolumn",
            "multirow",
            "rule",
            "resizebox",
            "fontsize",
            "setlength",
            "addtolength",
            "setcounter",
            "renewcommand",
            "newcommand",
            "newcolumntype",
        ],
    ),
    (3, &["specialrule"]),
];
/// Commands that set their own names.
const WORDS: &[&str] = &[
    "log", "ln", "exp", "max", "min", "Pr", "sin", "cos", "LaTeX",
];

pub fn symbols() -> impl Iterator<Item = (char, &'static str)> {
    let split = |word: &'static str| word.chars().next().map(|c| (c, &word[c.len_utf8()..]));
    SYMBOLS.split_whitespace().filter_map(split)
}

pub fn translate(c: char, from: &str, to: &str) -> Option<char> {
    to.chars().nth(from.chars().position(|other| other == c)?)
}

/// The same lines, with nothing after a `%`.
pub fn without_comments(source: &str) -> String {
    let mut kept = String::with_capacity(source.len());
    for line in source.lines() {
        let is_live =
            |at: &usize| (*at - line[..*at].trim_end_matches('\\').len()).is_multiple_of(2);
        let end = memchr::memchr_iter(b'%', line.as_bytes()).find(is_live);
        kept.extend([&line[..end.unwrap_or(line.len())], "\n"]);
    }
    kept
}

/// The name of the command after a backslash, and the rest.
pub fn command(text: &str) -> (&str, &str) {
    let letters = text.bytes().take_while(u8::is_ascii_alphabetic).count();
    text.split_at(letters.max(text.chars().next().map_or(0, char::len_utf8)))
}

fn enclosed(text: &str, opening: u8, closing: u8) -> Option<(&str, &str)> {
    let text = text.trim_start().strip_prefix(char::from(opening))?;
    let mut depth = 0;
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            _ if byte == closing && depth == 0 => return Some((&text[..at], &text[at + 1..])),
            b'{' => depth += 1,
            b'}' => depth -= 1,
            _ => {}
        }
    }
    None
}

/// The inside of the `{…}` that the text starts with, and the rest.
pub fn group(text: &str) -> Option<(&str, &str)> {
    enclosed(text, b'{', b'}')
}

/// The same for `[…]`.
pub fn option(text: &str) -> Option<(&str, &str)> {
    enclosed(text, b'[', b']')
}

/// What follows a command's star, its options and `count` arguments.
pub fn after_arguments(text: &str, count: usize) -> &str {
    let mut rest = text.strip_prefix('*').unwrap_or(text);
    for _ in 0..count {
        while let Some((_, after)) = option(rest).or_else(|| enclosed(rest, b'(', b')')) {
            rest = after;
        }
        rest = group(rest).map_or(rest, |(_, after)| after);
    }
    rest
}

/// What follows a length in brackets, such as `[-1.8ex]`. An interval is none.
pub(super) fn after_length(text: &str) -> &str {
    let is_length =
        |inside: &str| inside.ends_with(|c: char| c.is_ascii_alphabetic()) && !inside.contains(' ');
    option(text)
        .filter(|(inside, _)| is_length(inside))
        .map_or(text, |(_, rest)| rest)
}

/// Adds what the command sets, and returns what follows it.
fn set<'a>(name: &str, rest: &'a str, plain: &mut String) -> &'a str {
    if let Some((count, _)) = SETTINGS.iter().find(|(_, names)| names.contains(&name)) {
        let is_table = name == "begin" && rest.starts_with("{tabular");
        return after_arguments(rest, count + usize::from(is_table));
    }
    match name {
        "\\" | "newline" | "addlinespace" | "toprule" | "midrule" | "bottomrule" | "makecell"
        | "shortstack" | "item" => {
            plain.push(' ');
            return after_length(rest);
        }
        "def" => {
            return rest
                .find('{')
                .and_then(|at| group(&rest[at..]))
                .map_or(rest, |(_, after)| after);
        }
        "wd" | "ht" | "dp" | "sbox" | "usebox" => {
            return rest.trim_start_matches(|c: char| c.is_ascii_digit() || "<>=".contains(c));
        }
        "," | ";" | ":" | " " | "\n" | "quad" | "qquad" | "par" | "enspace" => plain.push(' '),
        "%" | "&" | "#" | "_" | "$" | "{" | "}" => plain.push_str(name),
        "textminus" | "minus" | "textendash" => plain.push('-'),
        "textless" => plain.push('<'),
        "textgreater" => plain.push('>'),
        "textasciicircum" => plain.push('^'),
        "textasciitilde" => plain.push('~'),
        "textbackslash" => plain.push('\\'),
        "ast" | "star" | "textasteriskcentered" => plain.push('*'),
        "checkmark" => plain.push('✓'),
        "textsuperscript" | "tnote" => return script('^', rest, plain),
        _ if WORDS.contains(&name) => plain.push_str(name),
        _ => plain.extend(
            symbols()
                .find(|(_, source)| source.strip_prefix('\\') == Some(name))
                .map(|(c, _)| c),
        ),
    }
    rest
}

/// Adds a raised or lowered text in small characters if there are such, and stars as they are.
fn script<'a>(sign: char, rest: &'a str, plain: &mut String) -> &'a str {
    let first = rest.chars().next().map_or(0, char::len_utf8);
    let (inside, after) = group(rest).unwrap_or(rest.split_at(first));
    let forms = if sign == '^' { RAISED } else { LOWERED };
    match inside
        .chars()
        .map(|c| translate(c, SMALL, forms))
        .collect::<Option<String>>()
    {
        Some(small) => {
            plain.push_str(&small);
            return after;
        }
        None if inside.starts_with('*')
            || inside.starts_with("\\ast")
            || inside.starts_with("\\dag") => {}
        None => plain.push(sign),
    }
    rest
}

/// Symbols and raised digits become their characters, and commands that only choose a font go.
pub fn plain(source: &str) -> String {
    let mut plain = String::new();
    let mut rest = source;
    let mut is_in_mathematics = false;
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        match c {
            '$' => is_in_mathematics = !is_in_mathematics,
            '{' | '}' => {}
            '~' => plain.push(' '),
            '\\' => {
                let (name, after) = command(rest);
                is_in_mathematics = name == "(" || (is_in_mathematics && name != ")");
                rest = set(name, after, &mut plain);
            }
            // Scripts leave the `_` of a variable's name bare.
            '_' if !is_in_mathematics => plain.push(c),
            '^' | '_' => rest = script(c, rest, &mut plain),
            _ => plain.push(c),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn latex_reads_as_the_text_that_it_sets() {
        for (source, expected) in [
            (
                r"\textit{Adj.}~$R^{2}$, $\Delta y_{t-1} \ge \log x_0$ 5\%",
                "Adj. R², Δ y_t-1 ≥ log x₀ 5%",
            ),
            (r"\em{\textcolor{red}{$-$0.2$^{**}$}}", "-0.2**"),
            (r"\hspace{1em}\shortstack[l]{a\\b_1}", " a b_1"),
        ] {
            assert_eq!(plain(source), expected);
        }
    }
}
