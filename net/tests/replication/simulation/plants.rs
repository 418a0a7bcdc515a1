//! Bugs that the checks must find. Some are the game's, and some spoil what a client hears.

use std::collections::BTreeMap;

use tickwright::ObjectId;
use tickwright_net::Ending;

use super::checks::Check;
use super::messages::{HEIGHT_STEP, Heard, News, Sight};

macro_rules! plants {
    ($($plant:ident => $check:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Plant {
            $($plant,)*
        }

        /// Each with the check that must then fail.
        pub const PLANTS: &[(Plant, Check)] = &[$((Plant::$plant, Check::$check),)*];
    };
}

plants! {
    ForgottenPrivacy => StatePrivacy,
    ForgottenPosition => StatePrivacy,
    ForgottenInstance => StatePrivacy,
    PublicSecret => StatePrivacy,
    ForgottenTarget => RpcPrivacy,
    ReusedId => Identity,
    ForgedRpc => OwnersRpc,
    SwallowedCreation => Lifetime,
    RpcAfterRemoval => Lifetime,
    SwappedChanges => ChangeOrder,
    RpcBeforeChange => ChangeBeforeRpc,
    StaleRemoval => LastState,
    NeedlessRemoval => LastState,
    Overshoot => Encoding,
    SwappedRpcs => RpcOrder,
    RepeatedRpc => RpcOnce,
    SwallowedRpc => RpcArrival,
    ForgottenMark => Agreement,
    LostConnection => StaysConnected,
    SwallowedError => ErrorIsTold,
    OutOfRange => NoFault,
    OtherPhysics => NoDesync,
    SkippedMoves => Prediction,
    SwappedPellets => Spawns,
    FutureTicks => Picture,
    StoppedClock => Clock,
}

pub struct Tampering {
    plant: Option<Plant>,
    created: BTreeMap<ObjectId, Sight>,
}

impl Tampering {
    pub fn new(plant: Option<Plant>) -> Self {
        let created = BTreeMap::new();
        Self { plant, created }
    }

    /// Spoils what a client has heard in one step.
    pub fn spoil(&mut self, batch: &mut Vec<Heard>) {
        let is_rpc = |heard: &Heard| matches!(heard, Heard::Rpc(_));
        match self.plant {
            Some(Plant::SwallowedCreation) => {
                batch.retain(|heard| !matches!(heard, Heard::Ghost(News::Created, _)))
            }
            Some(Plant::RpcAfterRemoval) => batch.sort_by_key(is_rpc),
            Some(Plant::SwappedChanges | Plant::SwappedRpcs) => batch.reverse(),
            Some(Plant::RpcBeforeChange) => batch.sort_by_key(|heard| !is_rpc(heard)),
            Some(Plant::RepeatedRpc) => batch.extend(batch.iter().find(|it| is_rpc(it)).cloned()),
            Some(Plant::SwallowedRpc) => batch.retain(|heard| !is_rpc(heard)),
            Some(Plant::LostConnection) => batch.push(Heard::Closed(Ending::TimedOut)),
            Some(Plant::NeedlessRemoval) => {
                if let Some(Heard::Ghost(News::Updated, sight)) = batch.last().cloned() {
                    batch.extend(
                        [News::Removed, News::Created]
                            .map(|news| Heard::Ghost(news, sight.clone())),
                    );
                }
            }
            Some(plant) => {
                for heard in batch {
                    if let Heard::Ghost(news, sight) = heard {
                        self.spoil_ghost(plant, *news, sight);
                    }
                }
            }
            None => {}
        }
    }

    fn spoil_ghost(&mut self, plant: Plant, news: News, sight: &mut Sight) {
        match (plant, news) {
            (Plant::StaleRemoval, News::Created) => {
                _ = self.created.insert(sight.object, sight.clone())
            }
            (Plant::StaleRemoval, News::Removed) => *sight = self.created[&sight.object].clone(),
            (Plant::Overshoot, _) => {
                (sight.body.iter_mut()).for_each(|body| body.height += HEIGHT_STEP / 3.0)
            }
            _ => {}
        }
    }
}
