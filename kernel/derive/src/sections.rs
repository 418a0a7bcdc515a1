//! `#[derive(Sections)]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, LitStr, Result};

use crate::prose;

pub(crate) fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let Data::Struct(data) = &input.data else {
        return Err(Error::new(
            input.ident.span(),
            "only a struct's fields can be sections",
        ));
    };
    let (mut additions, private) = (Vec::new(), quote!(::tickwright::__private::derive));
    for (field, member) in data.fields.iter().zip(data.fields.members()) {
        let (mut name, mut is_skipped, mut default) =
            (prose::name_of(&member), false, quote!(None));
        let mut is_unhashed = false;
        for attribute in field.attrs.iter().filter(|a| a.path().is_ident("section")) {
            attribute.parse_nested_meta(|option| {
                match option.path.get_ident().map(ToString::to_string).as_deref() {
                    Some("skip") => is_skipped = true,
                    Some("unhashed") => is_unhashed = true,
                    Some("default") => default = quote!(Some(::core::default::Default::default)),
                    Some("name") => name = option.value()?.parse::<LitStr>()?.value(),
                    _ => return Err(option.error("expected `skip`, `unhashed`, `default` or `name`")),
                }
                Ok(())
            })?;
        }
        let (kernel, ty) = (quote!(kernel), &field.ty);
        let unhashed = is_unhashed.then(|| quote!(#kernel.leave_unhashed(#name)?;));
        let probe =
            quote_spanned!(ty.span()=> #private::SectionProbe::<#ty>(::core::marker::PhantomData));
        additions.push(if is_skipped {
            quote!(#probe.skip(#name)?;)
        } else {
            quote_spanned! {ty.span()=>
                let probe = #probe;
                let field = #private::WorldField::<Self, #ty> {
                    name: #name,
                    get: |world| &world.#member,
                    get_mut: |world| &mut world.#member,
                    default: ::core::option::Option::#default,
                    copier: probe.copier().or(probe.list_copier()),
                };
                probe.add(#kernel, field, probe.marks())?;
                #unhashed
            }
        });
    }
    let (ident, (generics, arguments, bounds)) = (&input.ident, input.generics.split_for_impl());
    Ok(quote! {
        #[automatically_derived]
        impl #generics ::tickwright::Sections for #ident #arguments #bounds {
            fn add_to(kernel: &mut ::tickwright::Kernel<Self>) -> ::core::result::Result<(), ::tickwright::Error> {
                #[allow(unused_imports)]
                use #private::PlainSection as _;
                #(#additions)*
                ::core::result::Result::Ok(())
            }
        }
    })
}
