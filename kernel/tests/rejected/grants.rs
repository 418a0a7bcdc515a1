use tickwright::{Audience, Event, Kernel, Receiver};

enum Game {}
impl Audience for Game {
    const NAME: &str = "game";
}

enum Mods {}
impl Audience for Mods {
    const NAME: &str = "mods";
}

#[derive(Event)]
#[event(name = "video.presented")]
struct Presented;

#[derive(Event)]
#[event(name = "game.saved", audiences(Game))]
struct Saved;

fn main() {
    let mut kernel = Kernel::<()>::builder().build().unwrap();
    let scope = kernel.open_scope::<Mods>("mod").unwrap();
    let mut scope = kernel.within(scope).unwrap();
    scope.on(|_, _: &Presented| {});
    scope.on(|_, _: &Saved| {});
    scope.on(|cx, _: &tickwright::events::Ready| {
        cx.on(|_, _: &Presented| {});
    });
    kernel.on_member("loud", |_, _: &Presented| {});
    kernel.send(Receiver::Everyone, Presented).unwrap();
}
