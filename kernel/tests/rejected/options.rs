use tickwright::{Event, Member};

#[derive(Event)]
#[event(name = "door.closed", opcode = 3)]
struct OpcodeWithoutCodec;

#[derive(Event)]
#[event(name = "key.pressed", batched)]
struct BatchedFamily(#[event(member)] Member);

#[derive(Event)]
#[event(name = "door.locked", bridged)]
struct BridgedWithoutClone;

fn main() {}
