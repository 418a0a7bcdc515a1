//! `#[derive(Ghost)]`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{Data, DeriveInput, Error, Expr, Field, LitStr, Result, parse_quote};

use crate::event::implement;
use crate::pack::{PackedField, describe};
use crate::prose;

const MAX_PARTS: usize = 32;

/// Fields that agree in this travel together.
#[derive(Default, PartialEq)]
struct Manner {
    mask: Option<Expr>,
    is_initial: bool,
    is_for_owner: bool,
    group: Option<Expr>,
    /// The field's place, if it is a part of its own.
    apart: Option<usize>,
}

/// `None` for a field that is skipped.
fn options_of(field: &Field, place: usize) -> Result<Option<(Manner, Option<Expr>)>> {
    let (mut manner, mut encoding, mut is_skipped) = (Manner::default(), None, false);
    for attribute in field.attrs.iter().filter(|a| a.path().is_ident("ghost")) {
        attribute.parse_nested_meta(|option| {
            match option.path.get_ident().map(ToString::to_string).as_deref() {
                Some("mask") => manner.mask = Some(option.value()?.parse()?),
                Some("with") => encoding = Some(option.value()?.parse()?),
                Some("initial") => manner.is_initial = true,
                Some("owner") => manner.is_for_owner = true,
                Some("group") => manner.group = Some(option.value()?.parse()?),
                Some("apart") => manner.apart = Some(place),
                Some("skip") => is_skipped = true,
                _ => {
                    return Err(option.error(
                        "expected `mask`, `with`, `initial`, `owner`, `group`, `apart` or `skip`",
                    ));
                }
            }
            Ok(())
        })?;
    }
    Ok((!is_skipped).then_some((manner, encoding)))
}

fn name_of(input: &DeriveInput) -> Result<LitStr> {
    let mut name = None;
    for attribute in input.attrs.iter().filter(|a| a.path().is_ident("ghost")) {
        attribute.parse_nested_meta(|option| match option.path.is_ident("name") {
            true => option.value()?.parse().map(|text| name = Some(text)),
            false => Err(option.error("expected `name`")),
        })?;
    }
    name.ok_or_else(|| {
        Error::new(
            input.ident.span(),
            "a ghost needs `#[ghost(name = \"..\")]`",
        )
    })
}

pub(crate) fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let Data::Struct(data) = &input.data else {
        return Err(Error::new(
            input.ident.span(),
            "only a struct can be a ghost",
        ));
    };
    let (mut parts, mut constants, mut next_bit) =
        (Vec::<(Manner, Vec<_>)>::new(), Vec::new(), 0_u32);
    for ((place, field), member) in data.fields.iter().enumerate().zip(data.fields.members()) {
        let Some((mut manner, encoding)) = options_of(field, place)? else {
            continue;
        };
        let mask = manner.mask.get_or_insert_with(|| {
            let bit = 1_u32.rotate_left(next_bit);
            next_bit += 1;
            parse_quote!(::tickwright::DirtyMask(#bit))
        });
        let (name, visibility) = (prose::name_of(&member), &input.vis);
        let prefix = if field.ident.is_some() { "" } else { "FIELD_" };
        let constant = format_ident!(
            "{prefix}{}_MASK",
            name.to_uppercase(),
            span = Span::call_site()
        );
        let doc = format!("Marks `{name}`.");
        constants.push(
            quote!(#[doc = #doc] #visibility const #constant: ::tickwright::DirtyMask = #mask;),
        );
        let field = PackedField {
            member,
            ty: &field.ty,
            encoding,
        };
        match parts.iter_mut().find(|(known, _)| *known == manner) {
            Some((_, fields)) => fields.push(field),
            None => parts.push((manner, vec![field])),
        }
    }
    if parts.len() > MAX_PARTS || next_bit as usize > MAX_PARTS {
        return Err(Error::new(
            input.ident.span(),
            "a ghost has at most 32 parts; give some fields the same `mask`",
        ));
    }
    // An update's mask needs no bits for the last parts, if those are never in one.
    parts.sort_by_key(|(manner, _)| manner.is_initial);
    let (ident, (generics, arguments, bounds)) = (&input.ident, input.generics.split_for_impl());
    let ghost = implement(
        input,
        quote!(::tickwright_net::Ghost),
        items(&name_of(input)?, &parts),
    );
    let marks = implement(input, quote!(::tickwright::Marks), marks(&parts));
    Ok(quote!(#ghost #marks impl #generics #ident #arguments #bounds { #(#constants)* }))
}

/// A field that has no `PartialEq` counts as changed by every write.
fn marks(parts: &[(Manner, Vec<PackedField<'_>>)]) -> TokenStream {
    let private = quote!(::tickwright::__private::derive);
    let of_parts = parts.iter().map(|(Manner { mask, .. }, fields)| {
        let differs = fields.iter().map(|PackedField { member, ty, .. }| {
            quote!(#private::Probe::<#ty>::may_differ(&self.#member, &before.#member))
        });
        quote!(if #(#differs)||* { #mask } else { ::tickwright::DirtyMask(0) })
    });
    quote! {
        #[inline]
        #[allow(unused_imports, unused_variables)]
        fn marks_since(&self, before: &Self) -> ::tickwright::DirtyMask {
            use #private::Otherwise as _;
            ::tickwright::DirtyMask(0) #(| (#of_parts))*
        }
    }
}

fn items(name: &LitStr, parts: &[(Manner, Vec<PackedField<'_>>)]) -> TokenStream {
    let (mut declared, mut packs, mut unpacks, mut forms) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (index, (manner, fields)) in parts.iter().enumerate() {
        let mask = &manner.mask;
        let initial = manner.is_initial.then(|| quote!(.initial_only()));
        let owner = manner.is_for_owner.then(|| quote!(.owner_only()));
        let group = manner.group.as_ref().map(|kind| quote!(.group_only(#kind)));
        let members = Vec::from_iter(fields.iter().map(|field| &field.member));
        let names = Vec::from_iter(members.iter().map(|member| prose::name_of(member))).join(", ");
        declared
            .push(quote!(::tickwright_net::Part::new(#mask).named(#names) #initial #owner #group));
        let writes = fields
            .iter()
            .zip(&members)
            .map(|(field, member)| field.pack(quote!(&self.#member)));
        let (reads, form) = (fields.iter().map(PackedField::unpack), describe(fields));
        packs.push(quote!(#index => { #(#writes;)* }));
        unpacks.push(quote!(#index => { #(self.#members = #reads?;)* }));
        forms.push(quote!(#index => #form,));
    }
    quote! {
        const NAME: &'static str = #name;
        const PARTS: &'static [::tickwright_net::Part] = &[#(#declared),*];

        #[inline]
        fn pack_part(&self, part: usize, writer: &mut ::tickwright_net::BitWriter) {
            match part { #(#packs)* _ => {} }
        }

        #[inline]
        fn unpack_part(&mut self, part: usize, reader: &mut ::tickwright_net::BitReader<'_>) -> ::core::result::Result<(), ::tickwright_net::Malformed> {
            match part { #(#unpacks)* _ => {} }
            ::core::result::Result::Ok(())
        }

        fn describe_part(part: usize) -> ::std::string::String {
            match part { #(#forms)* _ => ::std::string::String::new() }
        }
    }
}
