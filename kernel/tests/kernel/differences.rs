//! Naming the objects and fields in which two states differ.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use tickwright::{Kernel, ObjectId, Sections, Tracked};

#[derive(Clone, Serialize, Deserialize)]
enum Order {
    Wait,
    Walk { to: [f32; 3] },
    Then(Box<Order>),
}

#[derive(Clone, Serialize, Deserialize)]
struct Unit {
    name: String,
    order: Order,
    items: Vec<(u8, i32)>,
    target: Option<u16>,
}

#[derive(Sections)]
struct World {
    units: Tracked<Unit>,
    prices: HashMap<String, u32>,
    seen: HashSet<u32>,
    #[section(unhashed)]
    camera: u32,
}

fn start() -> (Kernel<World>, World, [ObjectId; 200]) {
    let mut kernel = Kernel::builder().build().unwrap();
    kernel.add_sections().unwrap();
    let objects = [(); 200].map(|()| kernel.create_object().unwrap());
    let unit = Unit {
        name: "orc".into(),
        order: Order::Then(Box::new(Order::Walk { to: [0.0; 3] })),
        items: vec![(1, -5), (2, 7)],
        target: Some(1),
    };
    let world = World {
        units: objects
            .iter()
            .map(|&object| (object, unit.clone()))
            .collect(),
        prices: (0..50)
            .map(|price| (format!("item {price}"), price))
            .collect(),
        seen: (0..50).collect(),
        camera: 0,
    };
    (kernel, world, objects)
}

fn after(change: impl FnOnce(&mut Kernel<World>, &mut World, [ObjectId; 200])) -> Vec<String> {
    let [(mut one, world, _), (mut other, mut changed, objects)] = [start(), start()];
    change(&mut other, &mut changed, objects);
    let saves = [one.save(&world).unwrap(), other.save(&changed).unwrap()];
    Vec::from_iter(
        one.differences(&saves[0], &saves[1])
            .iter()
            .map(ToString::to_string),
    )
}

#[test]
fn equal_states_differ_nowhere_whatever_the_order_of_their_hash_tables() {
    assert_eq!(after(|_, world, _| world.camera = 1), [""; 0]);
}

#[test]
fn each_difference_has_its_object_its_path_and_both_values() {
    let differences = after(|kernel, world, objects| {
        let unit = &mut world.units[objects[3]];
        unit.order = Order::Then(Box::new(Order::Walk {
            to: [0.0, 1.5, 0.0],
        }));
        unit.items = vec![(1, -6), (2, 7), (3, 0)];
        unit.target = Some(2);
        let unit = &mut world.units[objects[150]];
        unit.name = "elf".into();
        unit.order = Order::Wait;
        unit.target = None;
        kernel.destroy_object(world, objects[199]);
        kernel.rng().next_u64();
        world.prices.insert("item 7".into(), 8);
    });
    let expected = [
        "kernel.objects[ObjectId(199v1)]: alive and nothing",
        "kernel.random: .. and ..",
        "prices[\"item 7\"]: 7 and 8",
        "units[ObjectId(3v1)].order.Then.Walk.to[1]: 0.0 and 1.5",
        "units[ObjectId(3v1)].items[0][1]: -5 and -6",
        "units[ObjectId(3v1)].items[2]: nothing and ..",
        "units[ObjectId(3v1)].target: 1 and 2",
        "units[ObjectId(150v1)].name: \"orc\" and \"elf\"",
        "units[ObjectId(150v1)].order: Then and Wait",
        "units[ObjectId(150v1)].target: Some and None",
        "units[ObjectId(199v1)]: .. and nothing",
    ];
    assert_eq!(differences, expected);
}

#[test]
fn a_section_lists_a_hundred_at_most() {
    assert_eq!(after(|_, world, _| world.units.clear()).len(), 100);
}
