//! The failure matrix: a row for each of the worst outages, and a column for each workload that they hurt most.

use advise::ObjectRef;
use itertools::Itertools;

use crate::account::outage::{self, Case, End, Hurt, Sweep};
use crate::account::{Commands, Few, Tone};

const MOST_SCENARIOS: usize = 20;
const MOST_COLUMNS: usize = 7;
const MOST_DETAILS: usize = 12;
/// Paper has no click, so the serious timelines are printed under the matrix, and at least this many.
const FEWEST_PRINTED: usize = 5;

pub struct Matrix<'a> {
    pub sweep: &'a Sweep<'a>,
    pub columns: Vec<&'a ObjectRef>,
    pub rows: Few<Row<'a>>,
    pub printed: usize,
    /// How the outages with no row end.
    pub rest: String,
    /// Lists them all.
    pub command: String,
}

pub struct Row<'a> {
    pub case: &'a Case<'a>,
    pub command: String,
    pub quorum: Cell,
    /// One for each column; `None` where the workload is not hurt.
    pub cells: Vec<Option<Cell>>,
    /// The worst fate among the workloads with no column, and how many share it.
    pub others: Option<Cell>,
    pub hurts: Few<&'a Hurt<'a>>,
}

pub struct Cell {
    pub tone: Tone,
    pub text: String,
}

impl<'a> Matrix<'a> {
    pub fn new(sweep: &'a Sweep, commands: &Commands) -> Self {
        let cases = Few::new(MOST_SCENARIOS, &sweep.cases);
        let hurts = cases.shown.iter().flat_map(|case| &case.hurts).sorted_by_key(|it| it.rank());
        let columns = hurts.map(|it| &it.impact.workload).unique().take(MOST_COLUMNS).collect_vec();
        let rest = sweep.cases[cases.shown.len()..].iter().map(|case| case.end).dedup_with_count();
        Self {
            sweep,
            rows: cases.map(|case| Row::new(case, &columns, commands.outage(case.scenario, sweep.is_isolated))),
            columns,
            printed: sweep.count(End::Serious).max(FEWEST_PRINTED),
            rest: rest.map(|(number, end)| format!("{}: {number}", end.word())).join(", "),
            command: commands.line(if sweep.is_isolated { "outage --isolated -o json" } else { "outage -o json" }),
        }
    }
}

impl<'a> Row<'a> {
    fn new(case: &'a Case, columns: &[&ObjectRef], command: String) -> Self {
        let cell = |column: &&ObjectRef| {
            let hurt = case.hurts.iter().find(|it| it.impact.workload == **column)?;
            Some(Cell { tone: hurt.fate.tone(), text: hurt.text() })
        };
        let others = case.hurts.iter().filter(|it| !columns.contains(&&it.impact.workload)).map(|it| it.fate);
        let others = others.dedup_with_count().next();
        let (tone, text) = outage::quorum(&case.scenario.control_plane);
        Self {
            case,
            command,
            quorum: Cell { tone, text },
            cells: columns.iter().map(cell).collect(),
            others: others
                .map(|(number, fate)| Cell { tone: fate.tone(), text: format!("{} ×{number}", fate.word()) }),
            hurts: Few::new(MOST_DETAILS, &case.hurts),
        }
    }

    /// The workloads that have no line of their own.
    pub fn rest(&self) -> Vec<(String, String)> {
        let rest = self.case.hurts[self.hurts.shown.len()..].chunk_by(|a, b| a.fate == b.fate);
        let names = |hurts: &[Hurt]| super::names(40, hurts.iter().map(|it| &it.impact.workload));
        rest.map(|hurts| (hurts[0].fate.word().to_owned(), names(hurts))).collect()
    }
}
