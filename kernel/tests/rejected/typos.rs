use tickwright::{Event, Kernel};

#[derive(Event)]
#[event(name = "door.opened", audiences(Gmae))]
struct Opened;

fn main() {
    let mut kernel = Kernel::<()>::builder().build().unwrap();
    kernel.on(|_, _: &Opnd| {});
}
