//! The layers: their state, what each costs and adds, and where it came from.

use anyhow::Result;

use super::standing::Standing;
use super::table::{Cell, Table};
use crate::home::Home;

pub fn table(_: &Home, standing: &Standing) -> Result<Table> {
    let tested = standing.run.iter().flat_map(|run| &run.summary.layers);
    Ok(Table::new(
        "Layers tested",
        ["Layer", "Hash"],
        tested.map(|layer| [Cell::word(&layer.name), Cell::word(&layer.hash)]),
    ))
}
