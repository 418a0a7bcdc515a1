//! The constant that changes when a type's layout does.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Data, DeriveInput, Error, Fields, Result};

/// Hashes what the source says (names and types) with what the compiler made of it (offsets).
pub(crate) fn expression(input: &DeriveInput) -> Result<TokenStream> {
    let mut numbers = vec![
        quote!(::core::mem::size_of::<Self>()),
        quote!(::core::mem::align_of::<Self>()),
    ];
    let mut shape = String::new();
    let mut describe = |fields: &Fields, prefix: String| {
        shape += &prefix;
        for (field, member) in fields.iter().zip(fields.members()) {
            let ty = &field.ty;
            shape += &format!("{}:{};", quote!(#member), spelling(ty.to_token_stream()));
            numbers.push(quote!(::core::mem::size_of::<#ty>()));
        }
    };
    match &input.data {
        Data::Struct(data) => {
            describe(&data.fields, String::new());
            let members = data.fields.members();
            numbers.extend(members.map(|member| quote!(::core::mem::offset_of!(Self, #member))));
        }
        Data::Enum(data) => {
            for variant in &data.variants {
                let (name, value) = (&variant.ident, variant.discriminant.as_ref().map(|d| &d.1));
                describe(&variant.fields, format!("|{name}={}|", quote!(#value)));
            }
        }
        Data::Union(data) => {
            let message = "an event is a struct or an enum";
            return Err(Error::new_spanned(data.union_token, message));
        }
    }
    Ok(quote!(::tickwright::__private::derive::fingerprint(#shape, &[#(#numbers),*])))
}

/// A type's words without module paths, so that `a::Id` and an imported `Id` agree.
fn spelling(tokens: TokenStream) -> String {
    let mut words = Vec::new();
    let mut colons = 0;
    for token in tokens {
        match token {
            TokenTree::Punct(punct) if punct.as_char() == ':' => colons += 1,
            TokenTree::Punct(_) => words.push(String::new()),
            TokenTree::Group(group) => words.push(spelling(group.stream())),
            word => {
                if std::mem::take(&mut colons) > 0 {
                    words.pop();
                }
                words.push(word.to_string());
            }
        }
    }
    words.retain(|word| !word.is_empty());
    words.join(" ")
}
