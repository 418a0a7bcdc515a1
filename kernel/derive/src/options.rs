//! What the `#[event(..)]` attributes say.

use syn::meta::ParseNestedMeta;
use syn::{
    Attribute, Data, DeriveInput, Error, Expr, ExprLit, Lit, LitInt, Member, Path, Result, Type,
};

pub(crate) struct Options {
    pub(crate) name: Expr,
    pub(crate) opcode: Option<u32>,
    pub(crate) audiences: Audiences,
    pub(crate) batched: bool,
    pub(crate) bridged: bool,
    pub(crate) brokered: bool,
    pub(crate) codec: bool,
    pub(crate) internal: bool,
    pub(crate) reply: Option<Type>,
    pub(crate) target: Option<Marked>,
    pub(crate) member: Option<Marked>,
}

pub(crate) enum Audiences {
    All,
    Only(Vec<Path>),
}

/// A field that carries an option.
pub(crate) struct Marked {
    pub(crate) field: Member,
    pub(crate) ty: Type,
}

const EXPECTED: &str = "expected `name`, `audiences`, `batched`, `bridged`, `brokered`, `codec`, `internal`, `opcode` or `reply`";

impl Options {
    pub(crate) fn parse(input: &DeriveInput) -> Result<Self> {
        let (mut name, mut opcode, mut audiences, mut reply) = (None, None, None, None);
        let [
            mut batched,
            mut bridged,
            mut brokered,
            mut codec,
            mut internal,
        ] = [false; 5];
        for attribute in ours(&input.attrs) {
            attribute.parse_nested_meta(|option| {
                let word = option.path.get_ident().map(ToString::to_string);
                match word.as_deref().unwrap_or_default() {
                    "batched" => batched = true,
                    "bridged" => bridged = true,
                    "brokered" => brokered = true,
                    "codec" => codec = true,
                    "internal" => internal = true,
                    "name" => once(&mut name, checked(option.value()?.parse()?)?, &option)?,
                    "audiences" => once(&mut audiences, Audiences::parse(&option)?, &option)?,
                    "reply" => once(&mut reply, option.value()?.parse()?, &option)?,
                    "opcode" => {
                        let number = option.value()?.parse::<LitInt>()?.base10_parse()?;
                        once(&mut opcode, number, &option)?;
                    }
                    _ => return Err(option.error(EXPECTED)),
                }
                Ok(())
            })?;
        }
        let refuse = |message| Error::new(input.ident.span(), message);
        let missing = "an event needs a stable name, such as `#[event(name = \"combat.hit\")]`";
        let name = name.ok_or_else(|| refuse(missing))?;
        let (target, member) = marked_fields(&input.data)?;
        if batched && (member.is_some() || reply.is_some()) {
            return Err(refuse("a family or a request cannot be batched"));
        }
        if reply.is_some() && literal(&name).is_none() {
            return Err(refuse("a request's name must be a literal"));
        }
        if opcode.is_some() && !codec {
            return Err(refuse("only an event with a `codec` has an opcode"));
        }
        if brokered && !codec {
            return Err(refuse("a `brokered` event needs a `codec`"));
        }
        Ok(Self {
            name,
            opcode,
            audiences: audiences.unwrap_or(Audiences::Only(Vec::new())),
            batched,
            bridged,
            brokered,
            codec,
            internal,
            reply,
            target,
            member,
        })
    }
}

impl Audiences {
    fn parse(option: &ParseNestedMeta<'_>) -> Result<Self> {
        let mut paths = Vec::<Path>::new();
        option.parse_nested_meta(|audience| {
            if !paths.contains(&audience.path) {
                paths.push(audience.path);
            }
            Ok(())
        })?;
        match paths.iter().any(|path| path.is_ident("all")) {
            true => Ok(Self::All),
            false => Ok(Self::Only(paths)),
        }
    }
}

fn ours(attributes: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attributes.iter().filter(|a| a.path().is_ident("event"))
}

fn once<T>(slot: &mut Option<T>, value: T, option: &ParseNestedMeta<'_>) -> Result<()> {
    match (slot.replace(value), option.path.get_ident()) {
        (Some(_), Some(word)) => Err(option.error(format!("an event has one `{word}`"))),
        _ => Ok(()),
    }
}

pub(crate) fn literal(name: &Expr) -> Option<String> {
    match name {
        Expr::Lit(ExprLit {
            lit: Lit::Str(text),
            ..
        }) => Some(text.value()),
        Expr::Group(group) => literal(&group.expr),
        _ => None,
    }
}

/// The compiler checks a name that is no literal, once it knows it.
fn checked(name: Expr) -> Result<Expr> {
    let is_letter = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(is_letter);
    if literal(&name).is_none_or(|text| text.split('.').all(is_word)) {
        return Ok(name);
    }
    let rule = "an event's name is words of a-z, 0-9 and _, joined by dots";
    Err(Error::new_spanned(name, rule))
}

/// The target and the member.
fn marked_fields(data: &Data) -> Result<(Option<Marked>, Option<Marked>)> {
    let fields = match data {
        Data::Struct(data) => &data.fields,
        Data::Enum(data) => {
            let variants = data.variants.iter();
            let on_fields = (variants.clone().flat_map(|v| &v.fields)).flat_map(|f| ours(&f.attrs));
            let message = "only a struct can have a target or a member";
            return (on_fields
                .chain(variants.flat_map(|v| ours(&v.attrs)))
                .next())
            .map_or(Ok((None, None)), |found| {
                Err(Error::new_spanned(found, message))
            });
        }
        Data::Union(_) => return Ok((None, None)),
    };
    let (mut target, mut member) = (None, None);
    for (declared, field) in fields.iter().zip(fields.members()) {
        for attribute in ours(&declared.attrs) {
            attribute.parse_nested_meta(|option| {
                let (field, ty) = (field.clone(), declared.ty.clone());
                if option.path.is_ident("target") {
                    once(&mut target, Marked { field, ty }, &option)
                } else if option.path.is_ident("member") {
                    once(&mut member, Marked { field, ty }, &option)
                } else {
                    Err(option.error("expected `target` or `member`"))
                }
            })?;
        }
    }
    Ok((target, member))
}
