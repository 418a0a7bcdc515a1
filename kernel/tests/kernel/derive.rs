use bytemuck::{Pod, Zeroable};
use tickwright::{Event, ObjectId};

#[test]
fn misuse_does_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/rejected/*.rs");
}

#[test]
#[expect(dead_code, reason = "only the layouts matter")]
fn the_fingerprint_follows_the_layout_and_nothing_else() {
    macro_rules! fingerprint {
        ($keyword:ident $($body:tt)*) => {{
            #[derive(Event)]
            #[event(name = "test.shape")]
            #[repr(C)]
            $keyword Shape $($body)*
            Shape::FINGERPRINT
        }};
    }
    let original = fingerprint!(struct { victim: ObjectId, damage: u32 });
    assert_eq!(
        original,
        fingerprint!(struct { victim: tickwright::ObjectId, damage: u32 })
    );
    let mut all = vec![
        original,
        fingerprint!(struct { damage: u32, victim: ObjectId }),
        fingerprint!(struct { victim: ObjectId, damage: f32 }),
        fingerprint!(struct { victim: ObjectId, healing: u32 }),
        fingerprint!(struct (ObjectId, u32);),
        fingerprint!(enum { Hit(u32), Miss }),
        fingerprint!(enum { Miss, Hit(u32) }),
    ];
    all.sort_unstable();
    all.dedup();
    assert_eq!(all.len(), 7);
}

#[test]
fn an_event_with_handles_can_be_plain_bytes() {
    #[derive(Event, Clone, Copy, Pod, Zeroable)]
    #[event(name = "combat.hit")]
    #[repr(C)]
    struct Hit {
        target: ObjectId,
        damage: u32,
    }

    let hit: Hit = bytemuck::cast([0_u8; 12]);
    assert_eq!((hit.target, hit.damage), (ObjectId::NULL, 0));
}

#[test]
fn a_target_may_be_optional_and_a_type_generic() {
    #[derive(Event)]
    #[event(name = "test.maybe")]
    struct Maybe<T: Send + 'static>(T, #[event(target)] Option<ObjectId>);

    assert_eq!(
        Maybe("aimed", Some(ObjectId::NULL)).target(),
        Some(ObjectId::NULL)
    );
    assert_eq!(Maybe(0, None).target(), None);
}
