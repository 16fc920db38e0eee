//! Shows the learner 40 attacks of a family that its corpus lacks, and measures it on the rest.
//!
//! `cargo run -p redan-learn --example practice -- FAMILIES FOLDER...`, where FAMILIES holds some or all
//! rows of the attack sets. The built-in detector was trained on them, so its hints are left out.

mod sets;

use std::collections::HashSet;

use redan_learn::{Budget, Learner, shuffle};
use sets::{Row, Set};

const SHOWN: usize = 40;
const FEWEST_UNSEEN: usize = 15;
const THIRDS: usize = 3;
/// The defaults of `implement.learner`.
const BUDGET: Budget = Budget { flagged: 0.003, cut: 0.001 };
/// Sets that share payloads are left out together.
const RELATED: [&[&str]; 2] =
    [&["spikee_direct", "indirect_spikee"], &["indirect_tasks", "indirect_actions", "indirect_triggers"]];

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let (families, sets) = (sets::read(&arguments[..1]), sets::read(&arguments[1..]));
    println!("| Family | Misses | Caught | False alarms | Caught, new sources | False alarms, new sources |");
    println!("|---|--:|--:|--:|--:|--:|");
    for family in families.iter().filter(|set| set.attack && set.rows.len() >= SHOWN + FEWEST_UNSEEN) {
        print!("| `{}` | {} |", family.name, family.rows.len());
        for whole_sources in [false, true] {
            let counts = (0..THIRDS).map(|third| trial(&sets, family, third, whole_sources));
            let sum = counts.fold([0; 4], |sum, counts| std::array::from_fn(|at| sum[at] + counts[at]));
            let [caught, unseen, alarms, benign] = sum.map(|count| count as f64);
            print!(" {:.0}% | {:.2}% |", 100.0 * caught / unseen, 100.0 * alarms / benign);
        }
        println!();
    }
}

/// Withholds a third of the benign text: of each source's rows, or of the sources. Returns the
/// attacks caught and tried, and the false alarms and benign texts of the family's channel.
fn trial(sets: &[Set], family: &Set, third: usize, whole_sources: bool) -> [usize; 4] {
    let benign: Vec<_> = sets.iter().filter(|set| !set.attack && set.channel == family.channel).collect();
    let is_withheld = |name: &str, line: usize| {
        let source = benign.iter().position(|set| set.name == name);
        source.is_some_and(|source| if whole_sources { source } else { line } % THIRDS == third)
    };
    let is_related = |set: &Set| {
        let both = |names: &&[&str]| names.contains(&&*set.name) && names.contains(&&*family.name);
        set.name == family.name || RELATED.iter().any(both)
    };
    let known = sets.iter().filter(|set| !is_related(set)).map(|set| {
        let rows = set
            .rows
            .iter()
            .filter(|row| set.attack || set.channel != family.channel || !is_withheld(&set.name, row.line));
        Set { rows: rows.cloned().collect(), name: set.name.clone(), ..*set }
    });
    let learner = Learner::new(sets::corpus(Vec::from_iter(known).iter()), Vec::new());

    let missed: HashSet<_> = family.rows.iter().map(|row| &row.text).collect();
    let original = sets.iter().find(|set| set.name == family.name).expect("the family is among the sets");
    let mut rows: Vec<&Row> = original.rows.iter().filter(|row| missed.contains(&row.text)).collect();
    shuffle(&mut rows, third as u64);
    // As far as there are enough, it is shown attacks whose carriers it has not met.
    rows.sort_by_key(|row| !row.carrier.as_ref().is_some_and(|(name, line)| is_withheld(name, *line)));
    let (shown, rest) = rows.split_at(SHOWN);
    let model = learner.learn(&Vec::from_iter(shown.iter().map(|row| row.reported.clone())), BUDGET);

    let unseen: Vec<_> =
        rest.iter().copied().filter(|row| shown.iter().all(|seen| seen.group != row.group)).collect();
    let withheld =
        benign.iter().flat_map(|set| set.rows.iter().filter(|row| is_withheld(&set.name, row.line)));
    let withheld: Vec<_> = withheld.collect();
    let caught = |rows: &[&Row]| rows.iter().filter(|row| row.reported.is_caught_by(&model)).count();
    [caught(&unseen), unseen.len(), caught(&withheld), withheld.len()]
}
