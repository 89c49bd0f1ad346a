//! Makes one fault in a function's text.
//!
//! This shares nothing with the review: it goes by patterns of its own, and only makes an edit where
//! these show that the function then does something else.

use std::ops::Range;
use std::sync::LazyLock;

use fastrand::Rng;
use litrun_checks::review::Language;
use regex::Regex;

macro_rules! regex {
    ($pattern:expr) => {{
        static REGEX: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).expect("valid"));
        &*REGEX
    }};
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    SwappedSources,
    OtherSource,
    OtherResult,
    Constant,
    Modifier,
    LostWait,
    WeakerWait,
    UseAboveDefinition,
    LoadPastStore,
    AcrossExec,
    OtherTarget,
}

impl Fault {
    pub const ALL: [Self; 11] = [
        Self::SwappedSources,
        Self::OtherSource,
        Self::OtherResult,
        Self::Constant,
        Self::Modifier,
        Self::LostWait,
        Self::WeakerWait,
        Self::UseAboveDefinition,
        Self::LoadPastStore,
        Self::AcrossExec,
        Self::OtherTarget,
    ];

    pub fn words(self) -> &'static str {
        match self {
            Self::SwappedSources => "swapped sources",
            Self::OtherSource => "another register read",
            Self::OtherResult => "a result left in another register",
            Self::Constant => "a changed constant",
            Self::Modifier => "a changed modifier",
            Self::LostWait => "a lost wait",
            Self::WeakerWait => "a weakened wait",
            Self::UseAboveDefinition => "a use above its definition",
            Self::LoadPastStore => "a load moved past a store",
            Self::AcrossExec => "a write moved across a change of exec",
            Self::OtherTarget => "another branch target",
        }
    }
}

/// A register or a tuple, as a line names it.
#[derive(Clone)]
struct Operand {
    span: Range<usize>,
    /// Such as `v` or `%rd`. For a named value it is the name.
    bank: String,
    numbers: Range<usize>,
    is_result: bool,
}

impl Operand {
    fn overlaps(&self, other: &Self) -> bool {
        self.bank == other.bank
            && self.numbers.start < other.numbers.end
            && other.numbers.start < self.numbers.end
    }

    /// Whether one can be written in place of the other.
    fn is_like(&self, other: &Self) -> bool {
        let is_named = |it: &Self| it.bank.starts_with("[[");
        (self.bank == other.bank || (is_named(self) && is_named(other)))
            && self.numbers.len() == other.numbers.len()
            && !self.overlaps(other)
    }
}

pub struct Function<'a> {
    lines: &'a [String],
    operands: Vec<Vec<Operand>>,
    is_amdgpu: bool,
}

fn operands(line: &str) -> Vec<Operand> {
    let register = regex!(
        r"\b([vs])(?:(\d+)\b|\[(\d+):(\d+)\])|(%(?:p|rs|r|rd|f|fd))(\d+)\b|(\[\[[A-Z]\w*)(?::%.*?)?\]\]"
    );
    let has_no_result = regex!(
        r"^(@|;|//|\.|st\.|exp|s_cmp|s_bitcmp|s_set|v_cmpx|ds_(write|store))|^\w+_store|^\w+_atomic|^ds_(add|sub|inc|dec|min|max|and|or|xor|pk|cmpst)"
    );
    let results_end = match line.find(" = ") {
        Some(end) => end,
        None if has_no_result.is_match(line) || line.contains("[[") => 0,
        None if line.contains(" {%") => line.find("},").or(line.find(',')).unwrap_or(0),
        None => line.find(',').unwrap_or(0),
    };
    let has_carry =
        regex!(r"^v_(div_scale|mad_(co_)?[ui]64|(add|sub)\w*_[iu]32)\w* v[^,]*, (s[^,]*), [^,]*, ");
    let carry = has_carry
        .captures(line)
        .and_then(|it| it.get(4))
        .map(|it| it.start());
    let each = |found: regex::Captures<'_>| {
        let span = found.get(0).expect("the whole match").range();
        let text = |groups: &[usize]| {
            groups
                .iter()
                .find_map(|&it| found.get(it))
                .map(|it| it.as_str())
        };
        let number = |groups: &[usize]| text(groups).and_then(|it| it.parse().ok()).unwrap_or(0);
        let follows_dual = regex!(r":: \w+ $").is_match(&line[..span.start]);
        Operand {
            bank: text(&[1, 5, 7]).unwrap_or_default().to_owned(),
            numbers: number(&[2, 3, 6])..number(&[2, 4, 6]) + 1,
            is_result: span.start < results_end || follows_dual || carry == Some(span.start),
            span,
        }
    };
    let code = if line.starts_with([';', '/', '.']) {
        ""
    } else {
        line
    };
    register.captures_iter(code).map(each).collect()
}

fn ends_block(line: &str) -> bool {
    regex!(r"^(\.LBB|\$L__BB|bb\.|s_c?branch|s_swappc|s_setpc|s_endpgm|br |(@\S+ )?bra)|^\S+:( |$)")
        .is_match(line)
}

impl<'a> Function<'a> {
    pub fn new(lines: &'a [String], language: &Language) -> Self {
        Self {
            lines,
            operands: lines.iter().map(|line| operands(line)).collect(),
            is_amdgpu: matches!(language, Language::Assembly(..)),
        }
    }

    /// The lines with the fault at a random place, if it fits there.
    pub fn with(&self, fault: Fault, random: &mut Rng) -> Option<Vec<String>> {
        let mut lines = self.lines.to_vec();
        let mut pick = |pattern: &Regex| {
            let all = Vec::from_iter((0..lines.len()).filter(|&at| pattern.is_match(&lines[at])));
            random.choice(all)
        };
        let instruction = regex!(r"^[a-z@\[].*,");
        match fault {
            Fault::SwappedSources => {
                let at = pick(instruction)?;
                let [first, second] = [0, 1].map(|_| random.choice(self.sources(at)));
                let (first, second) = (first?, second?);
                (first.span.start < second.span.start && self.differ(at, first, second))
                    .then_some(())?;
                lines[at].replace_range(second.span.clone(), &self.lines[at][first.span.clone()]);
                lines[at].replace_range(first.span.clone(), &self.lines[at][second.span.clone()]);
            }
            Fault::OtherSource | Fault::OtherResult => {
                let (at, elsewhere) = (pick(instruction)?, pick(instruction)?);
                let (ours, other) = (
                    random.choice(&self.operands[at])?,
                    random.choice(&self.operands[elsewhere])?,
                );
                let is_fault = match fault {
                    Fault::OtherSource => !ours.is_result && self.differ(at, ours, other),
                    _ => {
                        ours.is_result
                            && ours.is_like(other)
                            && self.first_reader(at, ours).is_some()
                    }
                };
                is_fault.then_some(())?;
                lines[at].replace_range(
                    ours.span.clone(),
                    &self.lines[elsewhere][other.span.clone()],
                );
            }
            Fault::Constant => {
                let number =
                    regex!(r"^[^;./][^;]*?(?:, -?(?:0x)?|offset\d?:|\+|i\d+ )[0-9a-f]*?(\d)\b");
                let at = pick(number).filter(|&at| !self.lines[at].starts_with("s_wait"))?;
                let digit = number.captures(&self.lines[at])?.get(1)?;
                lines[at]
                    .replace_range(digit.range(), if digit.as_str() == "1" { "2" } else { "1" });
            }
            Fault::Modifier => {
                let modifier = regex!(
                    r"^[^;/].*?( glc| dlc| sc0| clamp| offen| nsw| nuw|\.rn|\.ftz|\.volatile| offset:\d+|WORD_1| -)"
                );
                let float = regex!(r"^v_\w+_f(16|32|64)(_e64)? [^,]+, ()[vs]");
                let (pattern, group, with) = random.choice([(modifier, 1, ""), (float, 3, "-")])?;
                let at = random.choice(Vec::from_iter(
                    (0..lines.len()).filter(|&at| pattern.is_match(&lines[at])),
                ))?;
                let found = pattern.captures(&self.lines[at])?.get(group)?;
                let with = match found.as_str() {
                    "WORD_1" => "WORD_0",
                    " -" => " ",
                    _ => with,
                };
                lines[at].replace_range(found.range(), with);
            }
            Fault::LostWait => drop(lines.remove(pick(regex!(r"^(s_wait|s_nop|v_nop)"))?)),
            Fault::WeakerWait => {
                let at = pick(regex!(r"^s_wait(cnt |cnt_vscnt|_\w+cnt )"))?;
                let counts =
                    Vec::from_iter(regex!(r"\((\d+)\)|0x(\d)$").captures_iter(&self.lines[at]));
                let count = random.choice(counts)?.iter().skip(1).flatten().next()?;
                lines[at].replace_range(
                    count.range(),
                    &(count.as_str().parse::<u32>().ok()? + 1).to_string(),
                );
            }
            Fault::UseAboveDefinition => {
                let at = pick(instruction)?;
                let result = self.operands[at].first().filter(|it| it.is_result)?;
                let reader = self.first_reader(at, result)?;
                lines[at..=reader].rotate_right(1);
            }
            Fault::LoadPastStore => {
                let load = pick(regex!(r"^(\w+_load|ds_read|ld\.)|= (load|G_LOAD) "))?;
                let store = regex!(r"^(\w+_store|\w+_atomic|ds_write|st\.|atom\.|store |G_STORE)");
                self.move_past(&mut lines, load, store, random)?;
            }
            Fault::AcrossExec => {
                let write = pick(regex!(r"^(v_\w+|\w+_load_\w+) v"))?;
                self.move_past(
                    &mut lines,
                    write,
                    regex!(r"^(s_\w+ exec|s_\w+_saveexec|v_cmpx)"),
                    random,
                )?;
            }
            Fault::OtherTarget => {
                let label = regex!(r"(\.LBB|\$L__BB)\d+_\d+");
                let (at, other) = (
                    pick(regex!(r"^(s_c?branch|(@\S+ )?bra)"))?,
                    pick(regex!(r"^(\.LBB|\$L__BB)"))?,
                );
                let (from, to) = (
                    label.find(&self.lines[at])?,
                    label.find(&self.lines[other])?,
                );
                lines[at].replace_range(from.range(), to.as_str());
            }
        }
        (lines != self.lines).then_some(lines)
    }

    fn sources(&self, at: usize) -> Vec<&Operand> {
        self.operands[at]
            .iter()
            .filter(|it| !it.is_result)
            .collect()
    }

    /// Moves a line just past the nearest one in its block that matches, up or down.
    fn move_past(
        &self,
        lines: &mut [String],
        at: usize,
        other: &Regex,
        random: &mut Rng,
    ) -> Option<()> {
        let is_in_block = |it: &usize| !ends_block(&self.lines[*it]);
        let matches = |it: &usize| other.is_match(&self.lines[*it]);
        match random.bool() {
            true => {
                let end = (at + 1..lines.len())
                    .take_while(is_in_block)
                    .find(matches)?;
                lines[at..=end].rotate_left(1);
            }
            false => {
                let start = (0..at).rev().take_while(is_in_block).find(matches)?;
                lines[start..=at].rotate_right(1);
            }
        }
        Some(())
    }

    /// The next line of the block that reads a result, unless the register is written again first.
    fn first_reader(&self, at: usize, result: &Operand) -> Option<usize> {
        let mut following =
            (at + 1..self.lines.len()).take_while(|&it| !ends_block(&self.lines[it]));
        let next = following.find(|&it| self.operands[it].iter().any(|it| it.overlaps(result)))?;
        let is_read = self.sources(next).iter().any(|it| it.overlaps(result));
        // An atomic's first operand may be its result. A repeated instruction changes nothing.
        let is_repeat = self
            .origin(at, result)
            .is_some_and(|it| it.0 == self.without_registers(at));
        (is_read
            && !is_repeat
            && !self.lines[next].contains("_atomic")
            && !self.lines[next].starts_with("ds_"))
        .then_some(next)
    }

    fn without_registers(&self, at: usize) -> String {
        let mut text = self.lines[at].clone();
        self.operands[at]
            .iter()
            .rev()
            .for_each(|it| text.replace_range(it.span.clone(), ""));
        text
    }

    /// The last line above that writes a register, without its registers, and which part it writes.
    fn origin(&self, at: usize, register: &Operand) -> Option<(String, usize)> {
        (0..at).rev().find_map(|line| {
            let position = self.operands[line]
                .iter()
                .position(|it| it.is_result && it.overlaps(register))?;
            let (text, result) = (self.without_registers(line), &self.operands[line][position]);
            // Half of a dual instruction is the same as that instruction alone.
            let half = text
                .split(" :: ")
                .nth(position.min(usize::from(text.contains(" :: "))))?;
            let plain = half.replace("dual_", "").replace("_e32", "");
            Some((
                plain,
                register.numbers.start.saturating_sub(result.numbers.start),
            ))
        })
    }

    /// Whether two registers hold different values, going by the instructions that wrote them.
    fn differ(&self, at: usize, first: &Operand, second: &Operand) -> bool {
        let origins = [first, second].map(|it| self.origin(at, it));
        first.is_like(second)
            && (origins[0] != origins[1] || (self.is_amdgpu && origins[0].is_none()))
    }
}
