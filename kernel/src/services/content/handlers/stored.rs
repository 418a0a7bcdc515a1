//! Instances and tables as saves, snapshots and journals hold them.
//!
//! Rows are content, like code, so a save has none. It has the instances, by tag and handler.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::cache::CacheUse;
use super::handler::State;
use super::layers::{Dormant, Prepared};
use super::{HandlerRuntime, HandlerSettings, Handlers, LayerName, LayerRank, normal_tag};
use crate::base::codec::bytes::{Blob, Cursor, StateError, put};
use crate::base::codec::purpose::Purpose;
use crate::base::codec::{Checking, Digest, Layout, Values};
use crate::base::ids::TagId;
use crate::event::stored::ReadingAids;
use crate::services::content::tables::{Lifecycle, Row, Table};
use crate::tick::core::Core;

#[derive(Serialize, Deserialize)]
struct StoredInstance {
    tag: Arc<str>,
    handler: Arc<str>,
    args: String,
    /// Empty in a hash, which must not depend on where the files are.
    table: Arc<str>,
    /// False for a singleton.
    is_cached: bool,
    /// The state with its shape. A cached instance has none until it has run.
    state: Option<(String, Blob)>,
}

/// The columns, in their order.
type StoredRow = (
    String,
    String,
    u8,
    String,
    bool,
    Vec<String>,
    String,
    String,
    String,
);

/// `write_tables` writes its fields one by one, which takes no copy.
#[derive(Deserialize)]
struct StoredTables {
    layers: Vec<(LayerName, LayerRank, Vec<StoredRow>)>,
    ranks_given: u64,
    faulty: Vec<Arc<str>>,
    cache_size: usize,
    max_depth: usize,
    budgets: BTreeMap<String, usize>,
    is_loading: bool,
    /// Only in a journal, since no rollback finishes a save again.
    saves_under_way: Option<u32>,
}

#[derive(Default)]
pub(crate) struct LoadedInstances(pub(super) Vec<LoadedInstance>);

pub(super) struct LoadedInstance {
    pub(super) tag: TagId,
    pub(super) kind: u16,
    pub(super) args: String,
    pub(super) table: Arc<str>,
    pub(super) is_cached: bool,
    pub(super) state: Option<State>,
}

/// An instance that is to be stored.
pub(super) struct InstanceView<'a> {
    pub(super) tag: TagId,
    pub(super) kind: u16,
    pub(super) args: &'a str,
    pub(super) table: &'a Arc<str>,
    pub(super) is_cached: bool,
    pub(super) state: Option<&'a dyn Any>,
}

pub(crate) struct LoadedTables {
    layers: Prepared,
    settings: HandlerSettings,
    rest: StoredTables,
}

const LIFECYCLES: [Lifecycle; 3] = [
    Lifecycle::Singleton,
    Lifecycle::Cached,
    Lifecycle::Ephemeral,
];

/// As a `StoredRow`.
fn stored_row(row: &Row) -> impl Serialize {
    let lifecycle = LIFECYCLES.iter().position(|&known| known == row.lifecycle);
    (
        &row.tag,
        &row.handler,
        lifecycle.unwrap_or_default() as u8,
        &row.category,
        row.enabled,
        &row.conditions,
        &row.args,
        &row.payload,
        &row.description,
    )
}

fn loaded_row(stored: StoredRow) -> Result<Row, StateError> {
    let (tag, handler, lifecycle, category, enabled, conditions, args, payload, description) =
        stored;
    let lifecycle = *LIFECYCLES
        .get(usize::from(lifecycle))
        .ok_or("a lifecycle is out of range")?;
    Ok(Row {
        tag,
        handler,
        lifecycle,
        category,
        enabled,
        conditions,
        args,
        payload,
        description,
    })
}

impl Handlers {
    pub(crate) fn is_in_use(&self) -> bool {
        !self.kinds.is_empty()
    }

    pub(crate) fn write_tables(
        &self,
        purpose: Purpose,
        bytes: &mut Vec<u8>,
    ) -> Result<(), StateError> {
        put(&self.layers.len(), bytes)?;
        for (name, layer) in &self.layers {
            put(&(name, layer.rank, layer.entries.len()), bytes)?;
            (layer.entries.iter()).try_for_each(|entry| put(&stored_row(&entry.row), bytes))?;
        }
        let faulty = || (self.tags.all()).filter(|tag| self.stacks[tag.index()].is_faulty);
        put(&(self.ranks_given, faulty().count()), bytes)?;
        faulty().try_for_each(|tag| put(self.tags.name(tag), bytes))?;
        let HandlerSettings {
            cache_size,
            max_depth,
            budgets,
            ..
        } = &self.settings;
        let saves_under_way = (purpose == Purpose::Journal).then_some(self.saves_under_way);
        put(
            &(
                cache_size,
                max_depth,
                budgets,
                self.is_loading,
                saves_under_way,
            ),
            bytes,
        )
    }
}

impl<W> HandlerRuntime<W> {
    /// Those of the handlers' states.
    pub(crate) fn layouts(&self) -> impl Iterator<Item = &Layout> {
        let kinds = self.book.kinds.iter().filter(|kind| kind.has_state);
        kinds.map(|kind| kind.coder.layout())
    }

    /// The singletons by tag, and then the cached ones from the oldest on, which the hash leaves out.
    /// Writes nothing if there are none.
    pub(crate) fn write_instances(
        &self,
        purpose: Purpose,
        values: &mut Values,
        bytes: &mut Vec<u8>,
    ) -> Result<(), StateError> {
        let (book, mut stored, is_a_hash) = (&self.book, Vec::new(), purpose == Purpose::Hash);
        let mut tags = Vec::from_iter(book.tags.all());
        book.tags.sort_by_name(&mut tags);
        self.each_instance(tags, !is_a_hash, &mut |instance| {
            let (kind, mut bytes) = (&book.kinds[usize::from(instance.kind)], Vec::new());
            let encoded = (instance.state).map(|state| kind.coder.store(state, values, &mut bytes));
            let encoded = (encoded.transpose()).map_err(|error| error.of("handler", &kind.name))?;
            let (shape, table) = match is_a_hash {
                true => ("", Arc::default()),
                false => (&*kind.coder.layout().words, instance.table.clone()),
            };
            stored.push(StoredInstance {
                tag: book.tags.name(instance.tag).clone(),
                handler: kind.name.clone(),
                args: instance.args.to_owned(),
                table,
                is_cached: instance.is_cached,
                state: encoded.map(|()| (shape.to_owned(), Blob(bytes))),
            });
            Ok(())
        })?;
        if stored.is_empty() {
            Ok(())
        } else {
            put(&stored, bytes)
        }
    }

    /// Of what `write_instances` gives for a hash.
    pub(crate) fn digest_instances(&self, scratch: &mut Vec<u8>) -> Result<u64, StateError> {
        let (book, values, mut sum) = (&self.book, &mut Values::new(Checking::Digesting), 0_u64);
        self.each_instance(book.tags.all(), false, &mut |instance| {
            let kind = &book.kinds[usize::from(instance.kind)];
            scratch.clear();
            let store = |state| StateError::catch(|| kind.coder.store(state, values, scratch));
            (instance.state.map(store).transpose())
                .map_err(|error| error.of("handler", &kind.name))?;
            let names = (book.tags.name(instance.tag), &kind.name, instance.args);
            sum = sum.wrapping_add(Digest::of(xxh3_64(scratch), &names)?);
            Ok(())
        })?;
        Ok(sum)
    }

    /// The singletons of these tags, and then perhaps the cached ones from the oldest on.
    pub(super) fn each_instance(
        &self,
        tags: impl IntoIterator<Item = TagId>,
        with_cached: bool,
        visit: &mut dyn FnMut(InstanceView<'_>) -> Result<(), StateError>,
    ) -> Result<(), StateError> {
        let book = &self.book;
        let serving = |tag: TagId| {
            book.stacks[tag.index()].top().map(|entry| InstanceView {
                tag,
                kind: entry.kind,
                args: &entry.row.args,
                table: &entry.table,
                is_cached: entry.row.lifecycle == Lifecycle::Cached,
                state: self.state_of(tag),
            })
        };
        for tag in tags {
            let plan = book.seats[tag.index()].plan;
            if plan.has_state && plan.lifecycle == Lifecycle::Singleton {
                (serving(tag).filter(|it| it.state.is_some())).map_or(Ok(()), &mut *visit)?;
            }
            for dormant in (book.stacks[tag.index()].dormant.iter())
                .filter(|dormant| book.kinds[usize::from(dormant.kind)].has_state)
            {
                visit(InstanceView {
                    tag,
                    kind: dormant.kind,
                    args: &dormant.args,
                    table: &dormant.table,
                    is_cached: false,
                    state: Some(&*dormant.state),
                })?;
            }
        }
        (book
            .cache
            .tags()
            .filter(|_| with_cached)
            .filter_map(serving))
        .try_for_each(visit)
    }
}

impl<W: 'static> Core<W> {
    /// A cached instance that does not fit this build is passed over, as if it had been evicted.
    pub(crate) fn read_instances(
        &mut self,
        cursor: &mut Cursor<'_>,
        aids: &ReadingAids<'_>,
    ) -> Result<LoadedInstances, StateError> {
        self.start_handlers()?;
        let (book, mut loaded) = (&mut self.services.handlers.book, Vec::new());
        for StoredInstance {
            tag,
            handler,
            args,
            table,
            is_cached,
            state,
        } in cursor.take::<Vec<StoredInstance>>()?
        {
            let kind = book.kinds.iter().position(|kind| kind.name == handler);
            let read = kind
                .ok_or("this build has none of that name".into())
                .and_then(|kind| {
                    let coder = &book.kinds[kind].coder;
                    let load = |(shape, bytes): (String, Blob)| {
                        coder.load(
                            &aids
                                .plan(&handler, &shape, coder.layout())?
                                .apply(&bytes.0)?,
                        )
                    };
                    Ok::<_, StateError>((kind as u16, state.map(load).transpose()?))
                });
            match read {
                Ok((kind, state)) => loaded.push(LoadedInstance {
                    tag: book.intern(&normal_tag(&tag, true)?)?,
                    kind,
                    args,
                    table,
                    is_cached,
                    state,
                }),
                Err(_) if is_cached || kind.is_none() && aids.obsolete.contains(&*handler) => {}
                Err(error) => return Err(error.of("handler", &handler)),
            }
        }
        Ok(LoadedInstances(loaded))
    }

    pub(crate) fn read_tables(
        &mut self,
        cursor: &mut Cursor<'_>,
    ) -> Result<LoadedTables, StateError> {
        self.start_handlers()?;
        let (mut rest, mut tables) = (cursor.take::<StoredTables>()?, BTreeMap::new());
        for (name, rank, rows) in std::mem::take(&mut rest.layers) {
            let rows = rows
                .into_iter()
                .map(loaded_row)
                .collect::<Result<Vec<_>, _>>()?;
            let table = match &name {
                LayerName::Table(name) => Table::new(&**name, rows),
                LayerName::Single(_) => Table::new(Table::CODE, rows),
            };
            tables.insert(name, (rank, table));
        }
        let book = &self.services.handlers.book;
        let (cache_size, max_depth, budgets) = (
            rest.cache_size,
            rest.max_depth,
            std::mem::take(&mut rest.budgets),
        );
        let settings = HandlerSettings {
            cache_size,
            max_depth,
            budgets,
            ..book.settings.clone()
        };
        settings.check()?;
        let gone = book
            .layers
            .keys()
            .filter(|name| !tables.contains_key(name))
            .map(|name| (name.clone(), None));
        let edits = Vec::from_iter(
            gone.chain(
                tables
                    .iter()
                    .map(|(name, (rank, table))| (name.clone(), Some((*rank, table)))),
            ),
        );
        rest.ranks_given = rest.ranks_given.min(u64::MAX / 2);
        Ok(LoadedTables {
            layers: self.prepare_layers(&edits)?,
            settings,
            rest,
        })
    }

    /// The events that this raises are dropped with the other undelivered ones.
    pub(crate) fn install_handlers(
        &mut self,
        tables: Option<LoadedTables>,
        instances: LoadedInstances,
    ) {
        self.forget_instances();
        if let Some(LoadedTables {
            layers,
            settings,
            rest,
        }) = tables
        {
            self.install_layers(layers);
            self.apply_handler_settings(settings);
            let book = &mut self.services.handlers.book;
            book.ranks_given = rest.ranks_given;
            book.is_loading = rest.is_loading;
            book.saves_under_way = rest.saves_under_way.unwrap_or(book.saves_under_way);
            book.serving_rows.take();
            for tag in book.tags.all() {
                let (is_faulty, stack) = (
                    rest.faulty.contains(book.tags.name(tag)),
                    &mut book.stacks[tag.index()],
                );
                stack.is_faulty = is_faulty;
                book.seats[tag.index()].plan.is_enabled =
                    !is_faulty && stack.top().is_some_and(|entry| entry.row.enabled);
            }
        }
        let mut singletons = Vec::new();
        for LoadedInstance {
            tag,
            kind,
            args,
            table,
            is_cached,
            state,
        } in instances.0
        {
            let book = &mut self.services.handlers.book;
            let stack = &mut book.stacks[tag.index()];
            if !is_cached {
                stack.dormant.extend(state.map(|state| Dormant {
                    kind,
                    args,
                    state,
                    table,
                    is_stray: true,
                }));
                singletons.push(tag);
            } else if stack.top().is_some_and(|top| {
                (top.kind, top.row.lifecycle, &top.row.args) == (kind, Lifecycle::Cached, &args)
            }) && !book.cache.contains(tag)
                && let CacheUse::Added(victim) = book.cache.admit(tag)
            {
                victim
                    .into_iter()
                    .for_each(|victim| self.forget_state(victim));
                state
                    .into_iter()
                    .for_each(|state| self.services.handlers.set_state(tag, state));
            }
        }
        singletons.dedup();
        singletons
            .into_iter()
            .for_each(|tag| self.settle_dormant(tag, None));
    }

    pub(crate) fn forget_instances(&mut self) {
        let book = &mut self.services.handlers.book;
        for tag in book.tags.all() {
            if book.cache.contains(tag) {
                book.cache.remove(tag);
            }
        }
        for tag in book.tags.all() {
            self.forget_state(tag);
            let dormant =
                std::mem::take(&mut self.services.handlers.book.stacks[tag.index()].dormant);
            self.drop_handlers(tag, dormant);
        }
    }
}
