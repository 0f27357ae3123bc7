//! Ordering by dependency, and naming a cycle where there is no such order.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use indexmap::IndexSet;
use itertools::Itertools;
use system::{TaskId, text};

/// Nodes `0..count`, each after all that it waits for and otherwise by `rank`. Nodes on or behind a
/// cycle are left out.
pub(crate) fn topological<R: Ord>(
    waits_for: &[Vec<usize>],
    rank: impl Fn(usize) -> R,
) -> Vec<usize> {
    let mut unmet: Vec<usize> = waits_for.iter().map(Vec::len).collect();
    let mut dependants = vec![Vec::new(); waits_for.len()];
    for (node, dependencies) in waits_for.iter().enumerate() {
        dependencies
            .iter()
            .for_each(|&dependency| dependants[dependency].push(node));
    }
    let entry = |node: usize| Reverse((rank(node), node));
    let mut free: BinaryHeap<_> = (0..unmet.len())
        .filter(|&node| unmet[node] == 0)
        .map(entry)
        .collect();
    let mut order = Vec::with_capacity(unmet.len());
    while let Some(Reverse((_, node))) = free.pop() {
        order.push(node);
        for &dependant in &dependants[node] {
            unmet[dependant] -= 1;
            if unmet[dependant] == 0 {
                free.push(entry(dependant));
            }
        }
    }
    order
}

/// For each node, the nodes that it waits for. Ids outside the list are dropped.
pub(crate) fn edges<'a>(
    nodes: impl Iterator<Item = (&'a TaskId, &'a [TaskId])> + Clone,
) -> Vec<Vec<usize>> {
    let index: HashMap<&TaskId, usize> = nodes
        .clone()
        .enumerate()
        .map(|(at, (id, _))| (id, at))
        .collect();
    nodes
        .map(|(_, waits)| {
            waits
                .iter()
                .filter_map(|id| index.get(id).copied())
                .collect()
        })
        .collect()
}

/// The cycles among the nodes that `topological` left out, and for each such node the cycle that
/// holds it up.
pub(crate) fn cycles(
    waits_for: &[Vec<usize>],
    order: &[usize],
) -> (Vec<Vec<usize>>, Vec<Option<usize>>) {
    let mut is_free = vec![false; waits_for.len()];
    order.iter().for_each(|&node| is_free[node] = true);
    let mut cycles = Vec::new();
    let mut held_by = vec![None; waits_for.len()];
    for start in (0..waits_for.len()).filter(|&node| !is_free[node]) {
        let mut path = IndexSet::new();
        let mut node = start;
        // A node that was left out waits for another such, so the walk must meet itself or an
        // earlier walk.
        while held_by[node].is_none() && path.insert(node) {
            node = waits_for[node]
                .iter()
                .copied()
                .find(|&next| !is_free[next])
                .unwrap_or(node);
        }
        let cycle = held_by[node].unwrap_or_else(|| {
            let mut cycle = Vec::from_iter(path.iter().copied().skip_while(|&step| step != node));
            let first = cycle.iter().position_min().unwrap_or(0);
            cycle.rotate_left(first);
            cycles.push(cycle);
            cycles.len() - 1
        });
        path.into_iter()
            .for_each(|node| held_by[node] = Some(cycle));
    }
    (cycles, held_by)
}

/// `a -> b -> a`, shortened if it is long.
pub(crate) fn path<'a>(cycle: &[usize], id: impl Fn(usize) -> &'a TaskId) -> String {
    let shown = text::join(cycle.iter().take(20).map(|&node| id(node)), " -> ");
    let more = if cycle.len() > 20 {
        format!(" -> … {} more", cycle.len() - 20)
    } else {
        String::new()
    };
    format!("{shown}{more} -> {}", id(cycle[0]))
}
