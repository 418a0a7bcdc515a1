//! `#[derive(Event)]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Attribute, Data, DeriveInput, Error, LitStr, Result};

use crate::fingerprint;

pub(crate) fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let (name, delivery) = type_options(input)?;
    let target = target_method(&input.data)?;
    let fingerprint = fingerprint::expression(input)?;
    let ident = &input.ident;
    let (impl_generics, type_generics, where_clause) = input.generics.split_for_impl();
    Ok(quote! {
        #[automatically_derived]
        impl #impl_generics ::tickwright::Event for #ident #type_generics #where_clause {
            const NAME: &'static str = #name;
            const FINGERPRINT: u64 = #fingerprint;
            type Delivery = #delivery;
            #target
        }
    })
}

fn ours(attributes: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attributes.iter().filter(|a| a.path().is_ident("event"))
}

fn type_options(input: &DeriveInput) -> Result<(LitStr, TokenStream)> {
    let mut name = None;
    let mut delivery = quote!(::tickwright::Ordered);
    for attribute in ours(&input.attrs) {
        attribute.parse_nested_meta(|option| {
            if option.path.is_ident("batched") {
                delivery = quote!(::tickwright::Batched);
            } else if !option.path.is_ident("name") {
                return Err(option.error("expected `name = \"...\"` or `batched`"));
            } else if name.replace(checked(option.value()?.parse()?)?).is_some() {
                return Err(option.error("an event has one name"));
            }
            Ok(())
        })?;
    }
    let missing = "an event needs a stable name, such as `#[event(name = \"combat.hit\")]`";
    let name = name.ok_or_else(|| Error::new(input.ident.span(), missing))?;
    Ok((name, delivery))
}

fn checked(name: LitStr) -> Result<LitStr> {
    let is_letter = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(is_letter);
    if name.value().split('.').all(is_word) {
        return Ok(name);
    }
    let rule = "an event's name is words of a-z, 0-9 and _, joined by dots";
    Err(Error::new(name.span(), rule))
}

fn target_method(data: &Data) -> Result<Option<TokenStream>> {
    let fields = match data {
        Data::Struct(data) => &data.fields,
        Data::Enum(data) => {
            let variants = data.variants.iter();
            let on_fields = (variants.clone().flat_map(|v| &v.fields)).flat_map(|f| ours(&f.attrs));
            return match on_fields
                .chain(variants.flat_map(|v| ours(&v.attrs)))
                .next()
            {
                Some(found) => Err(Error::new_spanned(found, "only a struct can have a target")),
                None => Ok(None),
            };
        }
        Data::Union(_) => return Ok(None),
    };
    let mut method = None;
    for (field, member) in fields.iter().zip(fields.members()) {
        for attribute in ours(&field.attrs) {
            attribute.parse_nested_meta(|option| {
                if !option.path.is_ident("target") {
                    return Err(option.error("expected `target`"));
                }
                let body = quote_spanned!(field.ty.span()=> ::core::convert::From::from);
                let found = quote! {
                    #[inline]
                    fn target(&self) -> ::core::option::Option<::tickwright::ObjectId> {
                        #body(self.#member)
                    }
                };
                match method.replace(found) {
                    Some(_) => Err(option.error("an event has one target")),
                    None => Ok(()),
                }
            })?;
        }
    }
    Ok(method)
}
