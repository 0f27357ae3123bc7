//! Which task stands in which panel and column.

use indexmap::IndexSet;

use super::entries::{Entry, Results};

/// The spanning headings of some tasks, and each of those with its panel.
type Group<'a> = (Vec<String>, Vec<(usize, &'a Entry<'a>)>);

pub(super) struct Panel<'a> {
    pub name: Option<String>,
    pub columns: Vec<Option<&'a Entry<'a>>>,
}

pub(super) struct Grid<'a> {
    /// For each column, its spanning headings from the outermost in.
    pub groups: Vec<Vec<String>>,
    pub panels: Vec<Panel<'a>>,
}

impl<'a> Grid<'a> {
    /// Groups and panels come in the order of their first tasks. Within one of each, tasks keep
    /// their order.
    pub(super) fn new(
        results: &'a Results<'a>,
        group_by: &[String],
        panel_by: Option<&String>,
    ) -> Self {
        if group_by.is_empty() && panel_by.is_none() {
            let columns: Vec<_> = results.entries.iter().map(Option::as_ref).collect();
            return Self {
                groups: vec![Vec::new(); columns.len()],
                panels: vec![Panel {
                    name: None,
                    columns,
                }],
            };
        }
        let mut names = IndexSet::new();
        let mut groups: Vec<Group> = Vec::new();
        for entry in results.present() {
            let name = panel_by.map(|template| entry.fill(template));
            let (panel, _) = names.insert_full(name);
            let path: Vec<String> = group_by
                .iter()
                .map(|template| entry.fill(template))
                .collect();
            let shared =
                |other: &[String]| other.iter().zip(&path).take_while(|(a, b)| a == b).count();
            // Of equals `max_by_key` takes the last, so a new group goes after its nearest
            // relatives.
            match (0..groups.len()).max_by_key(|at| shared(&groups[*at].0)) {
                Some(at) if groups[at].0 == path => groups[at].1.push((panel, entry)),
                nearest => {
                    groups.insert(nearest.map_or(0, |at| at + 1), (path, vec![(panel, entry)]))
                }
            }
        }
        let panels = names.into_iter().map(|name| Panel {
            name,
            columns: Vec::new(),
        });
        let mut grid = Self {
            groups: Vec::new(),
            panels: panels.collect(),
        };
        for (path, members) in groups {
            for (panel, entry) in members {
                grid.panels[panel].columns.push(Some(entry));
            }
            let width = grid
                .panels
                .iter()
                .map(|panel| panel.columns.len())
                .max()
                .unwrap_or(0);
            grid.panels
                .iter_mut()
                .for_each(|panel| panel.columns.resize(width, None));
            grid.groups.resize(width, path);
        }
        grid
    }

    /// The tasks of one column, from the top panel down.
    pub(super) fn column(&self, at: usize) -> impl Iterator<Item = &'a Entry<'a>> + Clone {
        self.panels
            .iter()
            .filter_map(move |panel| panel.columns[at])
    }
}
